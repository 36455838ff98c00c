# Chooses the back end in src/os. It sets os_sources with their os_definitions, and the
# portable_definitions of all other files.
include(CheckSymbolExists)

string(TOLOWER ${CMAKE_SYSTEM_NAME} system)
if(NOT EXISTS ${PROJECT_SOURCE_DIR}/src/os/${system})
  set(system posix)
endif()
set(REELFEED_OS ${system} CACHE STRING "The back end in src/os: linux, darwin or posix")
file(GLOB os_sources CONFIGURE_DEPENDS src/os/${REELFEED_OS}/*.c)

if(APPLE) # which hides some of POSIX from those who ask for it alone, and has older names
  set(portable_definitions _DARWIN_C_SOURCE st_mtim=st_mtimespec st_ctim=st_ctimespec)
else() # only a back end sees more than POSIX, so no other file can come to depend on it
  set(portable_definitions _XOPEN_SOURCE=700)
endif()
set(os_definitions ${portable_definitions})

if(REELFEED_OS STREQUAL linux)
  set(os_definitions _GNU_SOURCE=1)
  set(CMAKE_REQUIRED_DEFINITIONS -D_GNU_SOURCE)
  check_symbol_exists(pthread_cond_clockwait pthread.h has_clockwait) # since glibc 2.30
  if(NOT has_clockwait)
    list(TRANSFORM os_sources REPLACE /linux/wait.c$ /posix/wait.c)
  endif()
elseif(REELFEED_OS STREQUAL darwin)
  foreach(name descriptors locks poller ring)
    list(APPEND os_sources src/os/posix/${name}.c)
  endforeach()
endif()
