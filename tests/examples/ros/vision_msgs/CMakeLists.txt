cmake_minimum_required(VERSION 3.24)
project(vision_msgs)
# Debian's ament is older than these wheels, and has that package under another name.
file(WRITE ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/ament_cmake_ros_coreConfig.cmake "find_package(ament_cmake_ros REQUIRED)")
foreach(package ament_cmake rosidl_cmake rosidl_generator_type_description rosidl_generator_c rosidl_generator_cpp
    rosidl_typesupport_fastrtps_c rosidl_typesupport_introspection_c rosidl_typesupport_c rosidl_generator_py geometry_msgs std_msgs)
  find_package(${package} REQUIRED)
endforeach()
file(GLOB messages RELATIVE ${CMAKE_SOURCE_DIR} msg/*.msg)
rosidl_generate_interfaces(vision_msgs ${messages} DEPENDENCIES geometry_msgs std_msgs)
ament_package()
