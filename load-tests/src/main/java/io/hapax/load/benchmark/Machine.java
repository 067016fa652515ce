package io.hapax.load.benchmark;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.management.OperatingSystemMXBean;
import io.hapax.load.report.Markdown;
import io.hapax.load.rig.Rig;
import java.io.IOException;
import java.lang.management.ManagementFactory;

final class Machine {
    private Machine() {}

    static String describe(Rig rig) throws IOException, InterruptedException {
        var system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
        var text = new Markdown();
        text.paragraph("Measured on %d cores (%s, %s) with %s GiB of memory, %s %s, Java %s and ClickHouse %s."
                .formatted(
                        system.getAvailableProcessors(),
                        processor(),
                        system.getArch(),
                        Markdown.whole(system.getTotalMemorySize() / (double) (1 << 30)),
                        system.getName(),
                        system.getVersion().replaceFirst("-.*", ""),
                        System.getProperty("java.version"),
                        rig.engine().query("SELECT version()")));
        return text.toString();
    }

    private static String processor() throws IOException {
        var lscpu = new ProcessBuilder("lscpu");
        lscpu.environment().put("LC_ALL", "C");
        return new String(lscpu.start().getInputStream().readAllBytes(), UTF_8)
                .lines()
                .filter(line -> line.startsWith("Model name:"))
                .map(line -> line.replaceFirst(".*?:\\s*", ""))
                .findFirst()
                .orElse("unknown model");
    }
}
