package io.hapax.load.report;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** Horizontal bars in headed groups, on one linear scale, as SVG. The first bar of each group stands out. */
public final class BarChart {
    private static final int WIDTH = 760;
    private static final int LINE = 22;
    private static final int LABEL_WIDTH = 200;
    private static final int LONGEST_BAR = 480;

    public record Bar(String label, double value) {}

    private record Group(String heading, List<Bar> bars) {}

    private final String title;
    private final List<Group> groups = new ArrayList<>();

    public BarChart(String title) {
        this.title = title;
    }

    public void add(String heading, List<Bar> bars) {
        groups.add(new Group(heading, bars));
    }

    public String svg() {
        double greatest = groups.stream()
                .flatMap(group -> group.bars.stream())
                .mapToDouble(Bar::value)
                .max()
                .orElse(1);
        int y = 30;
        var shapes = new StringBuilder(text(16, y, "font-size=\"16\" font-weight=\"bold\"", title));
        for (Group group : groups) {
            y += LINE + LINE / 2;
            shapes.append(text(16, y, "font-weight=\"bold\"", group.heading));
            String colour = "#0b6bcb";
            for (Bar bar : group.bars) {
                y += LINE;
                int length = (int) Math.ceil(LONGEST_BAR * bar.value / greatest);
                shapes.append(text(LABEL_WIDTH - 8, y, "text-anchor=\"end\"", bar.label))
                        .append(String.format(
                                Locale.ROOT,
                                "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"16\" fill=\"%s\"/>\n",
                                LABEL_WIDTH,
                                y - 13,
                                length,
                                colour))
                        .append(text(LABEL_WIDTH + length + 6, y, "text-anchor=\"start\"", Markdown.whole(bar.value)));
                colour = "#a3adb8";
            }
        }
        return String.format(Locale.ROOT, """
                <svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">
                <rect width="100%%" height="100%%" fill="white"/>
                %s</svg>
                """, WIDTH, y + LINE, shapes);
    }

    private static String text(int x, int y, String style, String text) {
        String escaped = text.replace("&", "&amp;").replace("<", "&lt;");
        return String.format(Locale.ROOT, "<text x=\"%d\" y=\"%d\" %s>%s</text>\n", x, y, style, escaped);
    }
}
