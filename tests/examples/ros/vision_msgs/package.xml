<?xml version="1.0"?>
<package format="3">
  <name>vision_msgs</name>
  <version>4.1.0</version>
  <description>For tests: the fields of those messages of vision_msgs 4.1 that the node uses.</description>
  <maintainer email="oddroad@example.invalid">The oddroad project</maintainer>
  <license>MIT</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
