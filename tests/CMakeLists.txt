add_compile_definitions(_GNU_SOURCE=1)

if(REELFEED_TESTS)
  require_library(test_dependencies cmocka 1.1 libcmocka-dev cmocka)
  add_library(test_support STATIC c/support.c)
  target_link_libraries(test_support PUBLIC reelfeed_internals ${test_dependencies})

  file(GLOB test_sources CONFIGURE_DEPENDS c/test_*.c)
  foreach(source IN LISTS test_sources)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE test_support)
    add_test(NAME ${name} COMMAND ${name})
  endforeach()

  add_test(NAME test_loader_scrambled COMMAND test_loader)
  set_tests_properties(test_loader_scrambled PROPERTIES ENVIRONMENT REELFEED_IO=scrambled)

  add_test(NAME test_pages_plain COMMAND test_pages)
  set_tests_properties(test_pages_plain PROPERTIES ENVIRONMENT REELFEED_IO=plain)
  add_library(fake_3fs MODULE c/fake_3fs.c)
  add_test(NAME test_pages_3fs COMMAND test_pages)
  set_tests_properties(test_pages_3fs PROPERTIES
                       ENVIRONMENT REELFEED_3FS_LIBRARY=$<TARGET_FILE:fake_3fs>)

  # It needs no test framework, so that it can also be cross-compiled (scripts/check-neon).
  add_executable(check_kernels c/check_kernels.c)
  target_link_libraries(check_kernels PRIVATE reelfeed_internals)
  add_test(NAME check_kernels COMMAND check_kernels)

  if(NOT APPLE) # whose linker cannot wrap calls
    add_executable(sweep faults/sweep.c faults/faults.c)
    target_link_libraries(sweep PRIVATE reelfeed_internals)
    foreach(call pthread_create open opendir pread preadv2 write sendfile fsync mkdir rename
                 renameat2)
      target_link_options(sweep PRIVATE LINKER:--wrap=${call})
    endforeach()
  endif()

  add_executable(serial EXCLUDE_FROM_ALL ../bench/serial.c)
  target_link_libraries(serial PRIVATE reelfeed_internals)
  foreach(call pthread_mutex_lock pthread_mutex_unlock rf_os_wait_until preadv2 rf_batch_sink_ops)
    target_link_options(serial PRIVATE LINKER:--wrap=${call})
  endforeach()

  # Those who use these compile them. They are here so that clang-tidy has their flags.
  add_library(lone_sources OBJECT EXCLUDE_FROM_ALL ../bench/range_server.c ../bench/floor.c c/fake_cuda.c
              c/write_faults.c)

  file(GLOB posix_sources CONFIGURE_DEPENDS ../src/os/posix/*.c)
  add_library(posix_sources OBJECT EXCLUDE_FROM_ALL ${posix_sources})
  target_include_directories(posix_sources PRIVATE ../include ../src)

  if(NOT SKBUILD) # which makes no library to link against
    add_executable(example_load ../examples/load.c)
    target_link_libraries(example_load PRIVATE reelfeed)
  endif()
  if(NOT REELFEED_SANITIZE AND NOT SKBUILD AND NOT CMAKE_CROSSCOMPILING AND NOT APPLE)
    add_test(installed_library ${CMAKE_CURRENT_SOURCE_DIR}/installed/run ${PROJECT_BINARY_DIR})
  endif()
endif()

if(REELFEED_FUZZ)
  file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/fuzz_*.c)
  foreach(source IN LISTS fuzz_sources)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE reelfeed_internals)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
  foreach(name fuzz_file fuzz_folder fuzz_hdf5 fuzz_log fuzz_rlds)
    target_sources(${name} PRIVATE fuzz/small_machine.c)
    target_link_options(${name} PRIVATE LINKER:--wrap=rf_usable_memory)
  endforeach()
  target_link_options(fuzz_hdf5 PRIVATE LINKER:--wrap=rf_index_get_verified)
  target_sources(fuzz_config PRIVATE ../src/cli/bench_config.c ../src/cli/cli.c
                                     ../src/cli/yaml_tree.c)
endif()
