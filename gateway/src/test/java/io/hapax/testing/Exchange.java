package io.hapax.testing;

import java.io.BufferedInputStream;
import java.io.IOException;
import java.net.Socket;
import java.net.URI;
import org.apache.commons.io.IOUtils;

/** One request on its way through a {@link FaultyLink}: the steps that a {@link Fault} is made of. One thread only. */
final class Exchange implements AutoCloseable {
    public final Message request;

    private final Socket client;
    private final URI server;
    private final Runnable pause;
    private Socket upstream;
    private int bytesSent;
    private Message serverReply;
    private Message substitute;

    Exchange(Message request, Socket client, URI server, Runnable pause) {
        this.request = request;
        this.client = client;
        this.server = server;
        this.pause = pause;
    }

    void pause() {
        pause.run();
    }

    void sendAllBut(int tailBytes) throws IOException {
        if (upstream == null) {
            upstream = new Socket(server.getHost(), server.getPort());
        }
        byte[] bytes = request.bytes();
        int end = Math.max(bytesSent, bytes.length - tailBytes);
        upstream.getOutputStream().write(bytes, bytesSent, end - bytesSent);
        bytesSent = end;
    }

    /** Sends the rest of the request, and waits for the server's reply. */
    void forward() throws IOException {
        if (serverReply == null) {
            sendAllBut(0);
            readReply();
        }
    }

    /** Ends the upload early, and waits until the server has dealt with that. */
    void cutOff(int tailBytes) throws IOException {
        sendAllBut(tailBytes);
        upstream.shutdownOutput();
        readReply();
    }

    void hangUp() throws IOException {
        client.close();
    }

    /** Once this is called, a request that has not been forwarded never will be. */
    void answerWith(Message reply) {
        substitute = reply;
    }

    /** Takes the steps that the fault left out. */
    void finish() throws IOException {
        if (substitute == null) {
            forward();
        }
        Message reply = substitute == null ? serverReply : substitute;
        if (!client.isClosed()) {
            client.getOutputStream().write(reply.bytes());
        }
        if (!reply.isWhole() || reply.header("Connection").equalsIgnoreCase("close")) {
            hangUp();
        }
    }

    /** Empty if the server never answered. */
    Message serverReply() {
        return serverReply == null ? new Message() : serverReply;
    }

    @Override
    public void close() {
        IOUtils.closeQuietly(upstream);
    }

    private void readReply() throws IOException {
        serverReply = Message.readReply(new BufferedInputStream(upstream.getInputStream()), request);
    }
}
