find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# Adds a pkg-config module to a list of targets, or stops and names the package to install.
macro(require_library list module package)
  pkg_check_modules(${module} QUIET IMPORTED_TARGET ${module})
  if(NOT ${module}_FOUND)
    message(FATAL_ERROR "reelfeed needs ${module}. On Debian or Ubuntu, install ${package}, "
                        "or run scripts/system-packages to get all that is missing.")
  endif()
  list(APPEND ${list} PkgConfig::${module})
  list(APPEND ${list}_modules ${module})
endmacro()

require_library(library_dependencies blosc libblosc-dev)
require_library(library_dependencies hdf5 libhdf5-dev)
require_library(library_dependencies libavcodec libavcodec-dev)
require_library(library_dependencies libavformat libavformat-dev)
require_library(library_dependencies libavutil libavutil-dev)
require_library(library_dependencies libdeflate libdeflate-dev)
require_library(library_dependencies libjpeg libjpeg-dev)
require_library(library_dependencies liblz4 liblz4-dev)
require_library(library_dependencies liblzf liblzf-dev)
require_library(library_dependencies libswscale libswscale-dev)
require_library(library_dependencies liburing liburing-dev)
require_library(library_dependencies libzstd libzstd-dev)
require_library(library_dependencies spng libspng-dev)
require_library(library_dependencies zlib zlib1g-dev)

# Plain files and flags, so that the installed CMake package has nothing to search for.
set(library_link_files -pthread m)
foreach(module IN LISTS library_dependencies_modules)
  list(APPEND library_link_files ${${module}_LINK_LIBRARIES})
endforeach()

if(REELFEED_CLI OR REELFEED_FUZZ)
  require_library(config_dependencies jansson libjansson-dev)
  require_library(config_dependencies yaml-0.1 libyaml-dev)
endif()
