find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

if(APPLE) # Homebrew keeps these two out of the way of the system's own
  list(APPEND CMAKE_PREFIX_PATH /opt/homebrew/opt/curl /opt/homebrew/opt/expat
                                /usr/local/opt/curl /usr/local/opt/expat)
endif()

function(stop_for_library name debian_package brew_formula)
  message(FATAL_ERROR "reelfeed needs ${name}. On Debian or Ubuntu, install ${debian_package}; with "
                      "Homebrew, ${brew_formula}. Or run scripts/system-packages to get all that is "
                      "missing.")
endfunction()

# Adds a pkg-config module to a list of targets, or stops and names the package to install.
macro(require_library list module oldest debian_package brew_formula)
  pkg_check_modules(${module} QUIET IMPORTED_TARGET ${module}>=${oldest})
  if(NOT ${module}_FOUND)
    stop_for_library("${module} ${oldest} or later" ${debian_package} ${brew_formula})
  endif()
  list(APPEND ${list} PkgConfig::${module})
  list(APPEND ${list}_modules ${module})
endmacro()

# The same for a library that pkg-config knows only on some systems. All of its releases work.
macro(require_plain_library list name header debian_package brew_formula)
  find_path(${name}_headers ${header} PATH_SUFFIXES lib${name})
  find_library(${name}_file ${name})
  if(NOT ${name}_headers OR NOT ${name}_file)
    stop_for_library(${name} ${debian_package} ${brew_formula})
  endif()
  add_library(Plain::${name} UNKNOWN IMPORTED)
  set_target_properties(Plain::${name} PROPERTIES IMPORTED_LOCATION ${${name}_file}
                        INTERFACE_INCLUDE_DIRECTORIES ${${name}_headers})
  list(APPEND ${list} Plain::${name})
  list(APPEND ${list}_files ${${name}_file})
endmacro()

# The versions are the oldest that the tests have passed with, but for two that are the first with
# a call that is needed: HDF5's (1.10.8 has been tested) and libcurl's (7.88 has).
require_library(library_dependencies blosc 1.21 libblosc-dev c-blosc)
require_library(library_dependencies expat 2.5 libexpat1-dev expat)
require_library(library_dependencies hdf5 1.10.7 libhdf5-dev hdf5)
require_library(library_dependencies jansson 2.14 libjansson-dev jansson)
require_library(library_dependencies libavcodec 58.134 libavcodec-dev ffmpeg)
require_library(library_dependencies libavformat 58.76 libavformat-dev ffmpeg)
require_library(library_dependencies libavutil 56.70 libavutil-dev ffmpeg)
require_library(library_dependencies libbrotlidec 1.0.9 libbrotli-dev brotli)
require_library(library_dependencies libcurl 7.78 libcurl4-openssl-dev curl)
require_library(library_dependencies libdeflate 1.14 libdeflate-dev libdeflate)
require_library(library_dependencies libjpeg 2.0 libjpeg-dev jpeg-turbo)
require_library(library_dependencies libjxl 0.7 libjxl-dev jpeg-xl)
require_library(library_dependencies liblz4 1.9.4 liblz4-dev lz4)
require_library(library_dependencies libswscale 5.9 libswscale-dev ffmpeg)
require_library(library_dependencies libtiff-4 4.5 libtiff-dev libtiff)
require_library(library_dependencies libwebp 1.2 libwebp-dev webp)
require_library(library_dependencies libxxhash 0.8 libxxhash-dev xxhash)
require_library(library_dependencies libzstd 1.5 libzstd-dev zstd)
require_library(library_dependencies spng 0.7 libspng-dev libspng)
require_library(library_dependencies yaml-0.1 0.2.5 libyaml-dev libyaml)
require_library(library_dependencies zlib 1.2.11 zlib1g-dev zlib)
if(REELFEED_OS STREQUAL linux)
  require_library(library_dependencies liburing 2.3 liburing-dev none)
endif()
require_plain_library(library_dependencies lzf lzf.h liblzf-dev liblzf)
require_plain_library(library_dependencies snappy snappy-c.h libsnappy-dev snappy)

# Plain files and flags, so that the installed CMake package has nothing to search for.
set(library_link_files ${library_dependencies_files})
foreach(module IN LISTS library_dependencies_modules)
  list(APPEND library_link_files ${${module}_LINK_LIBRARIES})
endforeach()
list(APPEND library_link_files -pthread m ${CMAKE_DL_LIBS})
