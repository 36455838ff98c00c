# shellcheck shell=bash
# To be sourced with `arch` set: compilers for glibc 2.28, which see only the libraries in `prefix`.

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
home=${REELFEED_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/reelfeed}/wheel
sources=$home/sources
prefix=$home/$arch
host=$arch-conda-linux-gnu

case $arch in
x86_64) platform=linux-64 ;;
aarch64) platform=linux-aarch64 ;;
*) echo "There is no wheel for $arch, only for x86_64 and aarch64." >&2 && exit 2 ;;
esac

CC=$("$here/../conda-program" --own "$host-gcc" "gxx_impl_$platform=15.2" "sysroot_$platform=2.28")
meson=$("$here/../conda-program" --own meson meson nasm 'cmake<4' ninja)
if [ -z "$CC" ] || [ -z "$meson" ]; then
    echo "The wheel's compilers come from conda-forge: install micromamba, mamba or conda." >&2
    exit 1
fi
tools=${CC%gcc}
mkdir -p "$prefix/lib/pkgconfig" "$prefix/include" "$prefix/tools"
ln -sf "$(dirname "$meson")"/{cmake,ctest,meson,nasm,ninja} "$prefix/tools"

export CC CXX=${tools}g++ AR=${tools}ar RANLIB=${tools}ranlib STRIP=${tools}strip
export PATH=$prefix/tools:$PATH
export PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig PKG_CONFIG_PATH=
export CFLAGS="-O2 -fPIC -ffunction-sections -fdata-sections -fstack-protector-strong"
CFLAGS+=" -ffile-prefix-map=$home=."
export CXXFLAGS=$CFLAGS CPPFLAGS=-I$prefix/include
# Nothing that is linked in is exported, so other packages' copies cannot take its place.
export LDFLAGS="-L$prefix/lib -static-libgcc -Wl,--gc-sections,--exclude-libs,ALL,-z,relro,-z,now"
# FFmpeg lists libatomic without using it, and small systems lack that.
LDFLAGS+=" -Wl,--as-needed,-rpath-link,$prefix/lib"
# Old systems' C++ runtimes are too old. With this in the way, -lstdc++ links it in.
ln -sf "$("$CXX" -print-file-name=libstdc++.a)" "$prefix/lib"

export CMAKE_TOOLCHAIN_FILE=$prefix/toolchain.cmake
cat >"$CMAKE_TOOLCHAIN_FILE.new" <<END
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR $arch)
set(CMAKE_FIND_ROOT_PATH $prefix $("$CC" -print-sysroot))
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_CROSSCOMPILING_EMULATOR $(
    [ "$arch" = "$(uname -m)" ] && echo env || echo "qemu-$arch -L $("$CC" -print-sysroot)"
) CACHE STRING "")
END
# CMake would configure everything again for a newer file.
cmp -s "$CMAKE_TOOLCHAIN_FILE"{.new,} || cp "$CMAKE_TOOLCHAIN_FILE"{.new,}

library_names() {
    awk '!/^#/ { print $1 }' "$here/libraries.txt"
}

version_of() {
    dpkg-parsechangelog --file "$sources/$1/source/debian/changelog" --show-field Version
}
