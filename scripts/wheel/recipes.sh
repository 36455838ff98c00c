# shellcheck shell=bash disable=SC2154
# How each library is built into `prefix`. A recipe runs in a copy of its source. All are static but
# FFmpeg's, which the LGPL wants to be replaceable.

configure_cmake() {
    cmake -B out -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX="$prefix" \
        -DCMAKE_INSTALL_LIBDIR:PATH=lib -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY \
        -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF "$@"
}

with_cmake() {
    configure_cmake "$@"
    cmake --build out --target install
}

with_meson() {
    cat >cross.ini <<END
[binaries]
c = '$CC'
cpp = '$CXX'
ar = '$AR'
strip = '$STRIP'
pkg-config = 'pkg-config'
[host_machine]
system = 'linux'
cpu_family = '$arch'
cpu = '$arch'
endian = 'little'
END
    meson setup out --cross-file cross.ini --prefix "$prefix" --libdir lib --buildtype release \
        --default-library static --wrap-mode nodownload "$@"
    meson install -C out
}

# describe MODULE VERSION LIBRARIES: for those that give pkg-config nothing, or too little.
describe() {
    printf 'Name: %s\nDescription: %s\nVersion: %s\nCflags: -I%s\nLibs: -L%s %s\n' \
        "$1" "$1" "$2" "$prefix/include" "$prefix/lib" "$3" >"$prefix/lib/pkgconfig/$1.pc"
}

upstream_version() {
    version_of "$1" | sed -E 's/^([0-9]+:)?([0-9.]+).*/\2/'
}

# Compression

build_zlib() {
    ./configure --prefix="$prefix" --static
    make install
}

build_libdeflate() {
    with_cmake -DLIBDEFLATE_BUILD_SHARED_LIB=OFF -DLIBDEFLATE_BUILD_GZIP=OFF
}

build_lz4() {
    CFLAGS="$CFLAGS -O3" make -C lib install PREFIX="$prefix" BUILD_SHARED=no
}

build_libzstd() {
    with_cmake -S build/cmake -DZSTD_BUILD_{SHARED,PROGRAMS,TESTS}=OFF -DZSTD_LEGACY_SUPPORT=OFF
}

# Debian's patch adds the static library to a shared build.
build_snappy() {
    with_cmake -DSNAPPY_BUILD_{TESTS,BENCHMARKS}=OFF -DBUILD_SHARED_LIBS=ON
    rm "$prefix"/lib/libsnappy.so*
}

build_brotli() {
    with_cmake -DBROTLI_DISABLE_TESTS=ON
}

build_liblzf() {
    # shellcheck disable=SC2086
    "$CC" $CFLAGS -c lzf_c.c lzf_d.c
    "$AR" rcs "$prefix/lib/liblzf.a" lzf_c.o lzf_d.o
    cp lzf.h "$prefix/include"
}

build_c-blosc() {
    with_cmake -DBUILD_{SHARED,TESTS,FUZZERS,BENCHMARKS}=OFF -DDEACTIVATE_SNAPPY=OFF \
        -DPREFER_EXTERNAL_{LZ4,ZLIB,ZSTD}=ON -DCMAKE_C_STANDARD=11
    describe blosc "$(upstream_version c-blosc)" "-lblosc -llz4 -lsnappy -lstdc++ -lz -lzstd"
}

build_xxhash() {
    with_cmake -S cmake_unofficial -DXXHASH_BUILD_XXHSUM=OFF
}

# Text

build_expat() {
    with_cmake -S expat -DEXPAT_BUILD_{DOCS,EXAMPLES,TESTS,TOOLS}=OFF
}

build_jansson() {
    with_cmake -DJANSSON_{BUILD_DOCS,EXAMPLES}=OFF -DJANSSON_WITHOUT_TESTS=ON
}

build_libyaml() {
    with_cmake
    describe yaml-0.1 "$(upstream_version libyaml)" -lyaml
}

# Images

build_libjpeg-turbo() {
    with_cmake -DENABLE_SHARED=OFF -DWITH_TURBOJPEG=OFF -DREQUIRE_SIMD=ON
}

build_libspng() {
    with_meson -Dbuild_examples=false
}

build_libwebp() {
    with_cmake -DWEBP_BUILD_{ANIM_UTILS,CWEBP,DWEBP,GIF2WEBP,IMG2WEBP,VWEBP,WEBPINFO,WEBPMUX}=OFF \
        -DWEBP_BUILD_{EXTRAS,LIBWEBPMUX}=OFF
}

build_tiff() {
    with_cmake -Dtiff-{tools,tests,contrib,docs}=OFF -D{cxx,jbig,lerc,lzma}=OFF
}

build_highway() {
    with_cmake -DHWY_ENABLE_{CONTRIB,EXAMPLES,TESTS}=OFF
}

build_lcms2() {
    with_meson -Djpeg=disabled -Dtiff=disabled
}

# The decoder alone, which its own installation leaves out.
build_jpeg-xl() {
    configure_cmake -DJPEGXL_ENABLE_{TOOLS,DOXYGEN,MANPAGES,BENCHMARK,EXAMPLES,JNI,SJPEG}=OFF \
        -DJPEGXL_ENABLE_{JPEGLI,OPENEXR,SKCMS,TRANSCODE_JPEG,TCMALLOC}=OFF \
        -DJPEGXL_FORCE_SYSTEM_{BROTLI,HWY,LCMS2}=ON -DJPEGXL_BUNDLE_LIBPNG=OFF
    cmake --build out --target jxl_dec
    cp out/lib/libjxl_dec.a "$prefix/lib"
    cp -r {out/,}lib/include/jxl "$prefix/include"
    describe libjxl "$(upstream_version jpeg-xl)" \
        "-ljxl_dec -lhwy -lbrotlidec -lbrotlicommon -lstdc++"
}

# Files and servers

build_liburing() {
    ./configure --prefix="$prefix" --cc="$CC" --cxx="$CXX" --use-libc
    make install ENABLE_SHARED=0
}

build_hdf5() {
    with_cmake -DHDF5_BUILD_{TOOLS,UTILS,EXAMPLES,HL_LIB}=OFF -DHDF5_ENABLE_SZIP_SUPPORT=OFF \
        -DHDF5_ENABLE_{ALL_WARNINGS,EMBEDDED_LIBINFO}=OFF -DCMAKE_C_FLAGS_RELEASE="-O1 -DNDEBUG"
    describe hdf5 "$(upstream_version hdf5)" "-lhdf5 -lz"
}

build_openssl() {
    ./Configure "linux-$arch" --prefix="$prefix" --libdir=lib --openssldir=/etc/ssl \
        no-{shared,apps,docs,tests,module,engine,legacy,autoload-config,atexit,comp,quic,dtls} \
        no-{cmp,cms,ct,ts,srp,sm2,sm3,sm4,aria,camellia,idea,seed,whirlpool}
    make build_libs
    make install_dev
}

# If the bundle is not there, reelfeed looks where other systems have theirs.
build_curl() {
    with_cmake -DHTTP_ONLY=ON -DCURL_USE_OPENSSL=ON -DCURL_CA_PATH=none \
        -DCURL_CA_BUNDLE=/etc/ssl/certs/ca-certificates.crt \
        -DBUILD_{CURL_EXE,EXAMPLES,LIBCURL_DOCS,MISC_DOCS}=OFF -DENABLE_CURL_MANUAL=OFF \
        -DCURL_{BROTLI,ZLIB,ZSTD}=OFF -DCURL_USE_{LIBPSL,LIBSSH2}=OFF -DUSE_{LIBIDN2,NGHTTP2}=OFF
}

# Video

build_dav1d() {
    with_meson -Denable_{tools,tests}=false
}

build_aom() {
    with_cmake -DENABLE_{DOCS,EXAMPLES,TESTS,TOOLS}=OFF -DENABLE_NASM=ON -DCONFIG_PIC=1 \
        -DCONFIG_REALTIME_ONLY=1 -DCONFIG_{AV1_DECODER,AV1_HIGHBITDEPTH,LIBYUV,WEBM_IO}=0
}

build_libvpx() {
    CROSS=$tools ./configure --target="${arch/aarch64/arm64}-linux-gcc" --prefix="$prefix" \
        --enable-{pic,realtime-only,runtime-cpu-detect} \
        --disable-{docs,examples,tools,unit-tests,vp8,vp9-decoder,webm-io,libyuv}
    make install
}

# Its rate control, which is all that FFmpeg offers, takes no quantiser below 12.
build_openh264() {
    sed -i -E 's/(GOM_MIN_QP_MODE +=) 12/\1 1/' codec/encoder/core/inc/rc.h
    with_meson -Dtests=disabled
    describe openh264 "$(upstream_version openh264)" "-lopenh264 -lstdc++ -lm -lpthread"
}

# The demuxers are those that format/video/scan.c allows, and the two that theirs open.
build_ffmpeg() {
    local codecs=h264,hevc,vp8,vp9,mpeg4video,mpegvideo,mjpeg,png,h263,vc1,vp3,vvc,dnxhd,av1
    local decoders=h264,hevc,libdav1d,vp8,vp9,vvc,mpeg1video,mpeg2video,mpeg4,msmpeg4v2,msmpeg4v3
    decoders+=,h263,flv,wmv1,wmv2,wmv3,vc1,theora,mjpeg,png,prores,dnxhd,ffv1,huffyuv,ffvhuff
    decoders+=,utvideo,qtrle,rawvideo
    ./configure --prefix="$prefix" --enable-cross-compile --arch="$arch" --target-os=linux \
        --cross-prefix="$tools" --pkg-config=pkg-config --pkg-config-flags=--static \
        --host-cc=cc --enable-{shared,pic} \
        --disable-{static,debug,doc,programs,autodetect,everything,network} \
        --disable-{avdevice,avfilter,swresample,postproc} \
        --enable-{pthreads,zlib,libdav1d,libaom,libvpx,libopenh264} \
        --enable-decoder="$decoders" --enable-parser="$codecs" \
        --enable-encoder=libopenh264,libaom_av1,libvpx_vp9 \
        --enable-demuxer=mov,matroska,avi,mpegts,mpegps,flv,ivf,nut,ogg,asf,h264,hevc,obu \
        --enable-demuxer=m4v,mpegvideo --enable-bsf=extract_extradata \
        --enable-muxer=mp4 --enable-protocol=file
    grep -q '^#define FFMPEG_LICENSE "LGPL version 2.1 or later"' config.h
    make install
}

# For the C tests, and not in the wheel.
build_cmocka() {
    with_cmake -DWITH_EXAMPLES=OFF
}
