import com.sun.net.httpserver.HttpServer;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import javax.tools.ToolProvider;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordingFile;

/**
 * Real work, by the JDK's own compiler or web server. It warms up, stops itself, works, and stops again.
 * Arguments: javac or web, a scratch directory, the seconds for each part, and optionally "jfr":
 * then it prints JFR's stacks, innermost frame first.
 */
public class JavaApps {
    static Callable<?> javac(Path scratch) throws Exception {
        Path sources = Files.createDirectories(scratch.resolve("sources/java/util"));
        List<String> words = new ArrayList<>(List.of("-nowarn", "-proc:none", "-d", scratch + "/classes",
                                                     "--patch-module", "java.base=" + scratch + "/sources"));
        try (var zip = FileSystems.newFileSystem(Path.of(System.getProperty("java.home"), "lib/src.zip"))) {
            for (String name : "Arrays Collections HashMap TreeMap Formatter Scanner".split(" ")) {
                Path copy = sources.resolve(name + ".java");
                Files.write(copy, Files.readAllBytes(zip.getPath("java.base/java/util", name + ".java")));
                words.add(copy.toString());
            }
        }
        OutputStream none = OutputStream.nullOutputStream();
        return () -> {
            if (ToolProvider.getSystemJavaCompiler().run(null, none, none, words.toArray(String[]::new)) != 0)
                throw new IllegalStateException("javac failed");
            return null;
        };
    }

    static Callable<?> web() throws Exception {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/", exchange -> {
            var prices = new TreeMap<String, Double>();
            for (int i = 0; i < 100; i++)
                prices.put("item " + i * 7919 % 1000, i * 1.25);
            byte[] page = prices.entrySet().stream()
                .map(row -> String.format("<tr><td>%s<td>%.2f", row.getKey(), row.getValue()))
                .collect(Collectors.joining("\n")).getBytes();
            exchange.sendResponseHeaders(200, page.length);
            exchange.getResponseBody().write(page);
            exchange.close();
        });
        server.start();
        var url = URI.create("http://localhost:" + server.getAddress().getPort() + "/").toURL();
        return () -> {
            try (var in = url.openStream()) {
                return in.readAllBytes();
            }
        };
    }

    static void repeat(Callable<?> work, String seconds) throws Exception {
        for (long end = System.nanoTime() + Long.parseLong(seconds) * 1_000_000_000; System.nanoTime() < end;)
            work.call();
    }

    public static void main(String[] arguments) throws Exception {
        Path scratch = Path.of(arguments[1]), saved = scratch.resolve("saved.jfr");
        Callable<?> work = arguments[0].equals("javac") ? javac(scratch) : web();
        Recording recording = arguments.length > 3 ? new Recording() : null;

        repeat(work, arguments[2]);
        if (recording != null) {
            recording.enable("jdk.ExecutionSample").withPeriod(Duration.ofMillis(1));
            recording.start();
        }
        new ProcessBuilder("sh", "-c", "kill -STOP $PPID").start().waitFor();
        repeat(work, arguments[2]);
        new ProcessBuilder("sh", "-c", "kill -STOP $PPID").start().waitFor();
        if (recording != null) {
            recording.stop();
            recording.dump(saved);
            for (var event : RecordingFile.readAllEvents(saved))
                if (event.getStackTrace() != null)
                    System.out.println(event.getStackTrace().getFrames().stream()
                        .map(frame -> frame.getMethod().getType().getName() + "." + frame.getMethod().getName())
                        .collect(Collectors.joining(";")));
        }
        System.exit(0);
    }
}
