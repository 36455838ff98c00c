cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES C)
find_package(reelfeed 0.1 REQUIRED)

add_executable(with_shared ../../examples/load.c)
target_link_libraries(with_shared PRIVATE reelfeed::reelfeed)
add_executable(with_static ../../examples/load.c)
target_link_libraries(with_static PRIVATE reelfeed::reelfeed_static)
