package io.hapax.admin;

import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assumptions.abort;

import io.hapax.testing.GatewayCalls;
import java.io.File;
import java.net.URI;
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
import org.awaitility.core.ConditionTimeoutException;
import org.awaitility.core.ThrowingRunnable;
import org.openqa.selenium.By;
import org.openqa.selenium.Keys;
import org.openqa.selenium.WebDriverException;
import org.openqa.selenium.WebElement;
import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;
import org.openqa.selenium.interactions.Actions;
import org.openqa.selenium.logging.LogEntry;
import org.openqa.selenium.logging.LogType;

/** Headless Chromium. The variables CHROMIUM and CHROMEDRIVER name the programs if they are not on the PATH. */
public final class Browser implements AutoCloseable {
    /** Selenium warns that it has no typed DevTools classes for this browser, which the tests do not use. */
    private static final Logger DEVTOOLS_LOG = Logger.getLogger("org.openqa.selenium.devtools");

    final ChromeDriver driver;

    /** Skips the test where there is no browser, except in CI. */
    public Browser() {
        Optional<File> chromium = find("CHROMIUM", "chromium");
        Optional<File> chromedriver = find("CHROMEDRIVER", "chromedriver");
        if (chromium.isEmpty() || chromedriver.isEmpty()) {
            String remedy = "The console is not tested without Chromium. Install it (apt-get install chromium"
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
        resize(1280);
    }

    private static Optional<File> find(String variable, String program) {
        Stream<Path> candidates = System.getenv(variable) != null
                ? Stream.of(Path.of(System.getenv(variable)))
                : Stream.of(System.getenv("PATH").split(File.pathSeparator, -1))
                        .map(directory -> Path.of(directory, program));
        return candidates.filter(Files::isExecutable).map(Path::toFile).findFirst();
    }

    public WebElement find(String selector) {
        return driver.findElement(By.cssSelector(selector));
    }

    /** Opens the console at an address such as {@code tables/a.b}, and signs in. */
    public void signIn(URI gateway, String address, String user, String password) {
        driver.get("about:blank");
        driver.get(gateway + "/admin/#/" + address);
        // The console asks for a login by itself only where ClickHouse wants one.
        eventually(() -> {
            driver.findElements(By.id("account")).forEach(WebElement::click);
            find("#login");
        });
        type("user", user);
        type("password", password + Keys.ENTER);
    }

    /** Waits until the element shows all these texts. */
    public void see(String selector, String... texts) {
        eventually(() -> Assertions.assertThat(find(selector).getText()).contains(texts));
    }

    /** Clicks the first link, button or label whose text starts so, within the open dialog if there is one. */
    public void click(String text) {
        eventually(() -> {
            Object target = driver.executeScript("""
                    const scope = document.querySelector('dialog[open]') ?? document.querySelector('main');
                    const target = [...scope.querySelectorAll('a, button:enabled, label, summary')]
                      .find((element) => element.textContent.trim().startsWith(arguments[0]));
                    target?.scrollIntoView({ block: 'center' });
                    return target;""", text);
            Assertions.assertThat(target).as(text).isNotNull();
            ((WebElement) target).click();
        });
    }

    /** Clicks a button that opens a dialog, waits for the texts in it, and presses its main button. */
    public void confirm(String button, String... consequences) {
        click(button);
        see("dialog[open]", consequences);
        eventually(() -> find("dialog[open] [type=submit]:enabled").click());
    }

    /** Replaces the text of the field of that name. */
    public void type(String name, String text) {
        eventually(() -> driver.findElement(By.name(name)).sendKeys(Keys.chord(Keys.CONTROL, "a"), Keys.DELETE, text));
    }

    /** Sends keys to whatever has the focus. */
    void press(CharSequence... keys) {
        new Actions(driver).sendKeys(keys).perform();
    }

    void resize(int width) {
        driver.executeCdpCommand(
                "Emulation.setDeviceMetricsOverride",
                Map.of("width", width, "height", 800, "deviceScaleFactor", 1, "mobile", false));
    }

    private void eventually(ThrowingRunnable step) {
        try {
            await().atMost(GatewayCalls.PATIENCE)
                    .pollInSameThread()
                    .pollDelay(Duration.ZERO)
                    .pollInterval(Duration.ofMillis(100))
                    .ignoreExceptionsInstanceOf(WebDriverException.class)
                    .untilAsserted(step);
        } catch (ConditionTimeoutException timeout) {
            throw new AssertionError(
                    "The page shows: " + find("body").getText().replace('\n', '|') + " " + errors(), timeout);
        }
    }

    /** What the browser has logged since the last call, other than calls that failed. */
    public List<String> errors() {
        return driver.manage().logs().get(LogType.BROWSER).getAll().stream()
                .map(LogEntry::getMessage)
                .filter(line -> !line.contains("Failed to load resource") || line.matches("\\S+\\.(js|css) .*"))
                .toList();
    }

    @Override
    public void close() {
        driver.quit();
    }
}
