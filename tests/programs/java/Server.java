import com.sun.net.httpserver.HttpServer;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URL;
import java.security.MessageDigest;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Executors;

/** An HTTP server on loopback, with the clients that keep it busy for as many milliseconds as it is told. */
public class Server {
    static byte[] page(String path) {
        Map<String, Integer> rows = new TreeMap<>();
        for (int i = 0; i < 300; i++) rows.put(path + i * 7919 % 1000, i);
        StringBuilder text = new StringBuilder();
        rows.forEach((key, value) -> text.append(String.format("<li>%s: %d</li>", key, value)));
        return text.toString().getBytes();
    }

    static void fetch(URL url, long end) {
        try {
            MessageDigest digest = MessageDigest.getInstance("SHA-256");
            byte[] buffer = new byte[8192];
            while (System.currentTimeMillis() < end)
                try (InputStream body = url.openStream()) {
                    for (int size; (size = body.read(buffer)) > 0; ) digest.update(buffer, 0, size);
                }
        } catch (Exception error) {
            throw new Error(error);
        }
    }

    public static void main(String[] args) throws Exception {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        long end = System.currentTimeMillis() + Long.parseLong(args[0]);
        HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/", exchange -> {
            byte[] page = page(exchange.getRequestURI().getPath());
            exchange.sendResponseHeaders(200, page.length);
            try (OutputStream body = exchange.getResponseBody()) { body.write(page); }
        });
        server.setExecutor(Executors.newFixedThreadPool(2));
        server.start();
        URL url = new URL("http", "127.0.0.1", server.getAddress().getPort(), "/rows");
        new Thread(() -> fetch(url, end)).start();
        fetch(url, end);
        System.exit(0);
    }
}
