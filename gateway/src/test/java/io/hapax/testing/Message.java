package io.hapax.testing;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.net.Socket;
import java.net.URLDecoder;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** An HTTP/1.1 request or reply as a {@link FaultyLink} saw it. */
public final class Message {
    private String head = "";
    private final ByteArrayOutputStream framedBody = new ByteArrayOutputStream();
    private final ByteArrayOutputStream body = new ByteArrayOutputStream();
    private boolean whole;

    /** Reads as much of a request as arrives. */
    static Message readRequest(InputStream in, Socket sender) {
        Message request = new Message();
        try {
            request.readHead(in);
            if (request.header("Expect").equalsIgnoreCase("100-continue")) {
                sender.getOutputStream().write("HTTP/1.1 100 Continue\r\n\r\n".getBytes(ISO_8859_1));
            }
            request.readBody(in);
            request.whole = true;
        } catch (IOException e) {
            request.whole = false;
        }
        return request;
    }

    /** Reads as much of the reply as arrives. */
    static Message readReply(InputStream in, Message request) {
        Message reply = new Message();
        try {
            do {
                reply.readHead(in);
            } while (reply.head.startsWith("HTTP/1.1 100"));
            if (request.head.startsWith("HEAD ")) {
                reply.whole = true;
            } else if (reply.isChunked() || !reply.header("Content-Length").isEmpty()) {
                reply.readBody(in);
                reply.whole = true;
            } else {
                reply.readBytes(in, Integer.MAX_VALUE);
            }
        } catch (IOException e) {
            reply.whole = false;
        }
        return reply;
    }

    static Message reply(int status, Map<String, String> headers, String text) {
        Message reply = new Message();
        byte[] bytes = text.getBytes(UTF_8);
        StringBuilder head = new StringBuilder("HTTP/1.1 " + status + " Fault\r\n");
        headers.forEach(
                (name, value) -> head.append(name).append(": ").append(value).append("\r\n"));
        reply.head = head + "Content-Length: " + bytes.length + "\r\n\r\n";
        reply.framedBody.writeBytes(bytes);
        reply.body.writeBytes(bytes);
        reply.whole = true;
        return reply;
    }

    /** The request line or the status line, percent-decoded. */
    public String line() {
        return URLDecoder.decode(head.lines().findFirst().orElse(""), UTF_8);
    }

    /** The header's first value, or the empty string. */
    public String header(String name) {
        Matcher header =
                Pattern.compile("(?im)^" + Pattern.quote(name) + ":(.*)$").matcher(head);
        return header.find() ? header.group(1).strip() : "";
    }

    /** The body, without the framing of its chunks. */
    public String text() {
        return body.toString(UTF_8);
    }

    /** Whether the first line or the body holds the text. */
    public boolean contains(String text) {
        return line().contains(text) || text().contains(text);
    }

    /** Whether the message ended where its framing says, so that another may follow it. */
    boolean isWhole() {
        return whole;
    }

    byte[] bytes() {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        bytes.writeBytes(head.getBytes(ISO_8859_1));
        bytes.writeBytes(framedBody.toByteArray());
        return bytes.toByteArray();
    }

    void removeParameter(String name) {
        int lineEnd = head.indexOf('\r');
        String line = head.substring(0, lineEnd).replaceAll("(?<=[?&])" + Pattern.quote(name) + "=[^& ]*&?", "");
        head = line + head.substring(lineEnd);
    }

    private boolean isChunked() {
        return header("Transfer-Encoding").equalsIgnoreCase("chunked");
    }

    private void readHead(InputStream in) throws IOException {
        ByteArrayOutputStream lines = new ByteArrayOutputStream();
        readThroughBlankLine(in, lines);
        head = lines.toString(ISO_8859_1);
    }

    private void readBody(InputStream in) throws IOException {
        if (!isChunked()) {
            String length = header("Content-Length");
            readBytes(in, length.isEmpty() ? 0 : Integer.parseInt(length));
            return;
        }
        for (int size = readChunkSize(in); size > 0; size = readChunkSize(in)) {
            readBytes(in, size);
            readLine(in, framedBody);
        }
        readThroughBlankLine(in, framedBody);
    }

    private int readChunkSize(InputStream in) throws IOException {
        return Integer.parseInt(readLine(in, framedBody).replaceFirst(";.*", ""), 16);
    }

    private void readBytes(InputStream in, int count) throws IOException {
        byte[] bytes = in.readNBytes(count);
        framedBody.writeBytes(bytes);
        body.writeBytes(bytes);
        if (bytes.length < count) {
            throw new EOFException();
        }
    }

    private static void readThroughBlankLine(InputStream in, ByteArrayOutputStream copy) throws IOException {
        String line;
        do {
            line = readLine(in, copy);
        } while (!line.isEmpty());
    }

    private static String readLine(InputStream in, ByteArrayOutputStream copy) throws IOException {
        StringBuilder line = new StringBuilder();
        for (int next = in.read(); next >= 0; next = in.read()) {
            copy.write(next);
            if (next == '\n') {
                return line.toString().strip();
            }
            line.append((char) next);
        }
        throw new EOFException();
    }
}
