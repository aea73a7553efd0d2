# Merge this into your Nav2 parameters. Give a lidar a layer of its own: it would clear the kerbs that it sees over.
local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link
      rolling_window: true
      width: 16
      height: 16
      resolution: 0.1
      robot_radius: 0.5
      plugins: [oddroad_layer, inflation_layer]
      oddroad_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        # The scan lies on the ground, which the default of 0 would cut off on any slope.
        min_obstacle_height: -1.0
        observation_sources: oddroad
        oddroad:
          topic: /oddroad/scan
          data_type: LaserScan
          marking: true
          clearing: true
          # A free beam is infinite, and would otherwise clear nothing.
          inf_is_valid: true
          min_obstacle_height: -1.0
          max_obstacle_height: 2.0
          # Under the node's max_range, or the end of each free beam would be marked.
          obstacle_max_range: 8.0
          raytrace_max_range: 10.0
          # Set it beyond the nearest ground in view, so that what has passed under the frame's edge is remembered.
          raytrace_min_range: 2.0
          # Seconds without a scan, after which the costmap is no longer current.
          expected_update_rate: 1.0
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.8
