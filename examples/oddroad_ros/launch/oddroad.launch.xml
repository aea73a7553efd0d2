<launch>
  <arg name="height" description="Metres from the ground up to the camera"/>
  <arg name="image" default="/camera/image_raw"/>
  <arg name="camera_info" default="/camera/camera_info"/>
  <arg name="compressed" default="false" description="Whether the image topic is a CompressedImage"/>
  <arg name="reliable" default="false" description="For large frames, if the driver publishes reliably"/>
  <arg name="model" default="fast"/>
  <arg name="surface" default="road" description="road, pavement or both"/>
  <arg name="fov" default="auto" description="Degrees across, for a camera with no camera_info"/>
  <arg name="pitch" default="auto" description="Degrees down"/>
  <arg name="roll" default="0"/>
  <arg name="rotate" default="0"/>
  <arg name="base_frame" default="base_footprint" description="A frame of the robot that lies on the ground"/>
  <arg name="ahead" default="0" description="Metres from that frame forwards to the camera"/>

  <node pkg="oddroad_ros" exec="node" name="oddroad" output="screen">
    <param name="height" value="$(var height)"/>
    <param name="compressed" value="$(var compressed)"/>
    <param name="reliable" value="$(var reliable)"/>
    <param name="model" value="$(var model)"/>
    <param name="surface" value="$(var surface)"/>
    <param name="fov" value="$(var fov)"/>
    <param name="pitch" value="$(var pitch)"/>
    <param name="roll" value="$(var roll)"/>
    <param name="rotate" value="$(var rotate)"/>
    <remap from="image" to="$(var image)"/>
    <remap from="camera_info" to="$(var camera_info)"/>
    <remap from="scan" to="/oddroad/scan"/>
    <remap from="detections" to="/oddroad/detections"/>
  </node>

  <node pkg="tf2_ros" exec="static_transform_publisher" name="camera_ground"
        args="--x $(var ahead) --frame-id $(var base_frame) --child-frame-id camera_ground"/>
</launch>
