#include "codec/compress.h"

#include <brotli/decode.h>
#include <libdeflate.h>
#include <lz4.h>
#include <lz4frame.h>
#include <lzf.h>
#include <snappy-c.h>
#include <zstd.h>

uint64_t rf_zstd_size(rf_bytes frame)
{
    unsigned long long size = ZSTD_getFrameContentSize(frame.data, frame.size);
    return size < ZSTD_CONTENTSIZE_ERROR ? size : UINT64_MAX;
}

static rf_status damaged(rf_error *err, const char *name)
{
    return rf_fail(err, RF_ERR_CORRUPT, "the %s data is damaged", name);
}

static rf_status unzip(rf_codecs *codecs, rf_compression wrapping, rf_bytes in, uint8_t *out,
                       size_t *size, rf_error *err)
{
    if (!codecs->deflate)
        codecs->deflate = libdeflate_alloc_decompressor();
    if (!codecs->deflate)
        return rf_no_memory(err);
    if (wrapping != RF_GZIP) {
        enum libdeflate_result result =
            (wrapping == RF_ZLIB ? libdeflate_zlib_decompress : libdeflate_deflate_decompress)(
                codecs->deflate, in.data, in.size, out, *size, size);
        return result == LIBDEFLATE_SUCCESS ? RF_OK : damaged(err, "gzip");
    }
    size_t capacity = *size; /* there may be several members */
    for (size_t at = *size = 0, taken, made; at < in.size; at += taken, *size += made)
        if (libdeflate_gzip_decompress_ex(codecs->deflate, in.data + at, in.size - at, out + *size,
                                          capacity - *size, &taken, &made) != LIBDEFLATE_SUCCESS)
            return damaged(err, "gzip");
    return RF_OK;
}

static rf_status unzstd(rf_codecs *codecs, rf_bytes in, uint8_t *out, size_t *size, rf_error *err)
{
    if (!codecs->zstd)
        codecs->zstd = ZSTD_createDCtx();
    if (!codecs->zstd)
        return rf_no_memory(err);
    *size = ZSTD_decompressDCtx(codecs->zstd, out, *size, in.data, in.size);
    if (ZSTD_isError(*size))
        return rf_fail(err, RF_ERR_CORRUPT, "the zstd data is damaged: %s",
                       ZSTD_getErrorName(*size));
    return RF_OK;
}

static rf_status unlz4_frame(rf_bytes in, uint8_t *out, size_t *size, rf_error *err)
{
    LZ4F_dctx *context;
    if (LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)))
        return rf_no_memory(err);
    size_t missing = LZ4F_decompress(context, out, size, in.data, &in.size, NULL);
    LZ4F_freeDecompressionContext(context);
    return missing ? damaged(err, "LZ4") : RF_OK;
}

rf_status rf_decompress(rf_codecs *codecs, rf_compression compression, rf_bytes in, uint8_t *out,
                        size_t *size, rf_error *err)
{
    if (!in.size || in.size > INT32_MAX || *size > INT32_MAX)
        return rf_fail(err, RF_ERR_CORRUPT, "%zu compressed bytes cannot be right", in.size);
    if (compression == RF_ZSTD)
        return unzstd(codecs, in, out, size, err);
    if (compression == RF_LZ4_FRAME)
        return unlz4_frame(in, out, size, err);
    if (compression == RF_LZF) {
        *size = lzf_decompress(in.data, (unsigned)in.size, out, (unsigned)*size);
        return *size ? RF_OK : damaged(err, "LZF");
    }
    if (compression == RF_LZ4_BLOCK) {
        int got = LZ4_decompress_safe((const char *)in.data, (char *)out, (int)in.size, (int)*size);
        *size = (size_t)got;
        return got >= 0 ? RF_OK : damaged(err, "LZ4");
    }
    if (compression == RF_BROTLI)
        return BrotliDecoderDecompress(in.size, in.data, size, out) == BROTLI_DECODER_RESULT_SUCCESS
                   ? RF_OK
                   : damaged(err, "Brotli");
    if (compression == RF_SNAPPY)
        return snappy_uncompress((const char *)in.data, in.size, (char *)out, size) == SNAPPY_OK
                   ? RF_OK
                   : damaged(err, "Snappy");
    return unzip(codecs, compression, in, out, size, err);
}

rf_status rf_decompress_exact(rf_codecs *codecs, rf_compression compression, rf_bytes in,
                              uint8_t *out, size_t size, rf_error *err)
{
    size_t got = size;
    RF_TRY(rf_decompress(codecs, compression, in, out, &got, err));
    if (got != size)
        return rf_fail(err, RF_ERR_CORRUPT, "compressed data holds %zu bytes, not %zu", got, size);
    return RF_OK;
}
