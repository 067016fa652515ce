package io.hapax.cli;

import io.hapax.store.server.Json;
import java.io.IOException;
import java.util.LinkedHashMap;
import org.yaml.snakeyaml.DumperOptions;
import org.yaml.snakeyaml.Yaml;
import picocli.CommandLine.Command;

@Command(
        name = "export",
        description = "Prints the guards and sources as YAML for hapax apply. Secrets appear only as references.")
final class ExportCommand extends GatewayCommand {
    @Override
    int run(AdminClient admin, Terminal terminal) throws IOException {
        Deployment deployment = Deployment.read(admin);
        var document = new LinkedHashMap<String, Object>();
        for (Section section : Section.values()) {
            document.put(section.heading(), Json.MAPPER.convertValue(deployment.of(section), Object.class));
        }
        var style = new DumperOptions();
        style.setDefaultFlowStyle(DumperOptions.FlowStyle.BLOCK);
        style.setIndicatorIndent(2);
        style.setIndentWithIndicator(true);
        style.setSplitLines(false);
        // Escapes survive whatever encoding the terminal has.
        style.setAllowUnicode(false);
        style.setNonPrintableStyle(DumperOptions.NonPrintableStyle.ESCAPE);
        new Yaml(style).dump(document, terminal.out());
        terminal.out().flush();
        return Main.OK;
    }
}
