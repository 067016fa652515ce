package io.hapax.compress;

import com.aayushatharva.brotli4j.Brotli4jLoader;
import com.aayushatharva.brotli4j.decoder.BrotliInputStream;
import com.aayushatharva.brotli4j.encoder.BrotliOutputStream;
import com.aayushatharva.brotli4j.encoder.Encoder;
import com.github.luben.zstd.RecyclingBufferPool;
import com.github.luben.zstd.ZstdInputStream;
import com.github.luben.zstd.ZstdOutputStream;
import io.hapax.compress.CompressionException.Kind;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.zip.DeflaterOutputStream;
import java.util.zip.GZIPOutputStream;
import net.jpountz.lz4.LZ4FrameOutputStream;
import org.apache.commons.compress.compressors.bzip2.BZip2CompressorInputStream;
import org.apache.commons.compress.compressors.bzip2.BZip2CompressorOutputStream;
import org.apache.commons.compress.compressors.gzip.GzipCompressorInputStream;
import org.jspecify.annotations.Nullable;
import org.tukaani.xz.LZMA2Options;
import org.tukaani.xz.XZInputStream;
import org.tukaani.xz.XZOutputStream;
import org.xerial.snappy.SnappyFramedOutputStream;

/** The values of Content-Encoding, in ClickHouse's order of preference for replies. */
enum Encoding {
    ZSTD,
    BR,
    LZ4,
    SNAPPY,
    GZIP,
    DEFLATE,
    XZ,
    BZ2;

    private static final Pattern ZERO_WEIGHT = Pattern.compile("\\s*q\\s*=\\s*0(\\.0*)?\\s*");

    /** An xz decoder's tables, beside its dictionary. */
    private static final int XZ_OVERHEAD_KIB = 1024;

    String header() {
        return name().toLowerCase(Locale.ROOT);
    }

    /** Null if the body is not encoded. */
    static @Nullable Encoding named(@Nullable String contentEncoding) throws CompressionException {
        return switch (contentEncoding == null ? "" : contentEncoding.toLowerCase(Locale.ROOT)) {
            case "", "none", "auto" -> null;
            case "zstd", "zst" -> ZSTD;
            case "br", "brotli" -> BR;
            case "lz4" -> LZ4;
            case "snappy" -> SNAPPY;
            case "gzip", "gz" -> GZIP;
            case "deflate" -> DEFLATE;
            case "xz", "lzma" -> XZ;
            case "bz2" -> BZ2;
            default -> {
                List<String> known =
                        Arrays.stream(values()).map(Encoding::header).toList();
                throw new CompressionException(
                        Kind.UNKNOWN_ENCODING,
                        "Unknown compression method '" + contentEncoding + "'. Content-Encoding is one of " + known);
            }
        };
    }

    /** As in ClickHouse, a weight matters only if it is zero. */
    static @Nullable Encoding preferred(String acceptEncoding) {
        Map<String, Boolean> accepted = new HashMap<>();
        for (String item : acceptEncoding.toLowerCase(Locale.ROOT).split(",", -1)) {
            String[] parts = item.split(";", 2);
            accepted.put(
                    parts[0].strip(),
                    parts.length == 1 || !ZERO_WEIGHT.matcher(parts[1]).matches());
        }
        return Arrays.stream(values())
                .filter(encoding -> accepted.getOrDefault(encoding.header(), accepted.getOrDefault("*", false)))
                .findFirst()
                .orElse(null);
    }

    InputStream decode(InputStream in, DecoderMemory memory) throws IOException {
        return switch (this) {
            case ZSTD ->
                new ZstdInputStream(new LastByteApart(in), RecyclingBufferPool.INSTANCE)
                        .setLongMax(Integer.numberOfTrailingZeros(Compression.MAX_WINDOW_BYTES));
            case BR -> {
                Brotli4jLoader.ensureAvailability();
                yield new BrotliInputStream(in);
            }
            case LZ4 -> new Lz4Frames(in, memory);
            case SNAPPY -> new SnappyFrames(in, memory);
            // The JDK's reader takes a damaged or slow second member for the end.
            case GZIP ->
                GzipCompressorInputStream.builder()
                        .setInputStream(in)
                        .setDecompressConcatenated(true)
                        .get();
            case DEFLATE -> new ZlibStreams(in);
            case XZ -> new XZInputStream(in, (Compression.MAX_WINDOW_BYTES >> 10) + XZ_OVERHEAD_KIB, memory);
            case BZ2 -> new BZip2CompressorInputStream(in, true);
        };
    }

    byte[] encode(byte[] bytes) throws IOException {
        ByteArrayOutputStream encoded = new ByteArrayOutputStream();
        try (OutputStream out = encoder(encoded)) {
            out.write(bytes);
        }
        return encoded.toByteArray();
    }

    /** The lightest settings, since the gateway's own replies are short. */
    private OutputStream encoder(OutputStream out) throws IOException {
        return switch (this) {
            case ZSTD -> new ZstdOutputStream(out, 1).setChecksum(true);
            case BR -> {
                Brotli4jLoader.ensureAvailability();
                yield new BrotliOutputStream(out, new Encoder.Parameters().setQuality(1));
            }
            case LZ4 -> new LZ4FrameOutputStream(out, LZ4FrameOutputStream.BLOCKSIZE.SIZE_64KB);
            case SNAPPY -> new SnappyFramedOutputStream(out);
            case GZIP -> new GZIPOutputStream(out);
            case DEFLATE -> new DeflaterOutputStream(out);
            case XZ -> new XZOutputStream(out, new LZMA2Options(0));
            case BZ2 -> new BZip2CompressorOutputStream(out, 1);
        };
    }
}
