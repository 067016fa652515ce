package io.hapax.admin;

import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assumptions.abort;

import io.hapax.testing.GatewayCalls;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.logging.Level;
import java.util.logging.Logger;
import java.util.stream.Stream;
import org.assertj.core.api.Assertions;
import org.openqa.selenium.By;
import org.openqa.selenium.WebElement;
import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;
import org.openqa.selenium.logging.LogEntry;
import org.openqa.selenium.logging.LogType;

/** Headless Chromium. The variables CHROMIUM and CHROMEDRIVER name the programs if they are not on the PATH. */
final class Browser implements AutoCloseable {
    /** Selenium warns that it has no typed DevTools classes for this browser, which the tests do not use. */
    private static final Logger DEVTOOLS_LOG = Logger.getLogger("org.openqa.selenium.devtools");

    final ChromeDriver driver;

    /** Skips the test where there is no browser, except in CI. */
    Browser() {
        Optional<File> chromium = find("CHROMIUM", "chromium");
        Optional<File> chromedriver = find("CHROMEDRIVER", "chromedriver");
        if (chromium.isEmpty() || chromedriver.isEmpty()) {
            String remedy = "The status page is not tested without Chromium. Install it (apt-get install chromium"
                    + " chromium-driver), or name the programs in CHROMIUM and CHROMEDRIVER.";
            if (System.getenv("CI") != null) {
                throw new AssertionError(remedy);
            }
            abort(remedy);
        }
        var options = new ChromeOptions()
                .setBinary(chromium.orElseThrow())
                .addArguments(
                        "--headless",
                        "--disable-gpu",
                        "--disable-quic",
                        "--no-first-run",
                        "--disable-background-networking",
                        "--disable-component-update",
                        "--disable-sync",
                        "--disable-dev-shm-usage",
                        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        if (System.getProperty("user.name").equals("root")) {
            options.addArguments("--no-sandbox");
        }
        options.setCapability(ChromeOptions.LOGGING_PREFS, Map.of(LogType.BROWSER, "ALL"));
        DEVTOOLS_LOG.setLevel(Level.SEVERE);
        driver = new ChromeDriver(
                new ChromeDriverService.Builder()
                        .usingDriverExecutable(chromedriver.orElseThrow())
                        .withTimeout(GatewayCalls.PATIENCE)
                        .build(),
                options);
    }

    private static Optional<File> find(String variable, String program) {
        Stream<Path> candidates = System.getenv(variable) != null
                ? Stream.of(Path.of(System.getenv(variable)))
                : Stream.of(System.getenv("PATH").split(File.pathSeparator, -1))
                        .map(directory -> Path.of(directory, program));
        return candidates.filter(Files::isExecutable).map(Path::toFile).findFirst();
    }

    WebElement find(String selector) {
        return driver.findElement(By.cssSelector(selector));
    }

    /** Waits until the element shows all these texts. */
    void see(String selector, String... texts) {
        await().atMost(GatewayCalls.PATIENCE)
                .pollInterval(Duration.ofMillis(300))
                .untilAsserted(
                        () -> Assertions.assertThat(find(selector).getText()).contains(texts));
    }

    /** Types into the form's inputs, in order, and presses its button. */
    void submit(String form, String... values) {
        List<WebElement> inputs = driver.findElements(By.cssSelector(form + " input"));
        for (int i = 0; i < values.length; i++) {
            inputs.get(i).clear();
            inputs.get(i).sendKeys(values[i]);
        }
        find(form + " button").click();
    }

    /** What the console has shown since the last call. */
    List<String> console() {
        return driver.manage().logs().get(LogType.BROWSER).getAll().stream()
                .map(LogEntry::getMessage)
                .toList();
    }

    @Override
    public void close() {
        driver.quit();
    }
}
