<?xml version="1.0"?>
<package format="3">
  <name>oddroad_ros</name>
  <version>0.1.0</version>
  <description>Anomalies and free space from one camera. It needs oddroad, which pip installs.</description>
  <maintainer email="oddroad@example.invalid">The oddroad project</maintainer>
  <license>MIT</license>

  <exec_depend>launch_ros</exec_depend>
  <exec_depend>launch_xml</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>tf2_ros</exec_depend>
  <exec_depend>vision_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
