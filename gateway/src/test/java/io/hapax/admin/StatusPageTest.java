package io.hapax.admin;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpServer;
import io.hapax.server.Gateway;
import io.hapax.server.GatewayOptions;
import io.hapax.testing.Account;
import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink;
import io.hapax.testing.Http;
import io.hapax.testing.TestGateway;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.openqa.selenium.By;

class StatusPageTest {
    private static final TestGateway GATEWAY = TestGateway.shared();
    private static final String MARKUP = "<img src=x onerror=alert(1)>";
    private static Browser browser;

    @BeforeAll
    static void startTheBrowser() {
        browser = new Browser();
    }

    @AfterAll
    static void closeTheBrowser() {
        if (browser != null) {
            browser.close();
        }
    }

    @Test
    void anOwnerSignsInGuardsATableWatchesItAndLooksUpAKeyThatStaysText() {
        String quoted = "access.`" + MARKUP + "`";
        GATEWAY.query("CREATE TABLE " + quoted + " (`<b>id` String, n UInt64) ENGINE = MergeTree ORDER BY n");
        open();
        browser.submit("#login", Account.OWNER.user(), "wrong");
        browser.see("#login", "not accepted");
        browser.submit("#login", Account.OWNER.user(), Account.OWNER.password());
        browser.see("#guard", "Guard a table");

        browser.submit("#guard", "access." + MARKUP, "<i>missing");
        browser.see("#guard .outcome", "<i>missing");
        browser.console();
        browser.submit("#guard", "access." + MARKUP, "<b>id");
        browser.see("#tables", "access." + MARKUP, "ready");
        browser.see("#facts", "access." + MARKUP);
        GATEWAY.insert(quoted, "TSV", (MARKUP + "\t18446744073709551615\n").repeat(4))
                .orFail();
        browser.see("#tables", "75%");
        browser.see("#charts", "Rows a second", "Duplicate rate");
        browser.submit("#lookup", MARKUP);
        browser.see("#lookup .outcome", "Known", MARKUP, "18446744073709551615");
        browser.submit("#lookup", "another");
        browser.see("#lookup .outcome", "Not known");

        assertThat(browser.driver.findElements(By.cssSelector("main img, main b, main i")))
                .isEmpty();
        assertThat(browser.console()).isEmpty();
        assertThat(browser.driver.executeScript("return localStorage.length + sessionStorage.length + document.cookie"))
                .isEqualTo("0");
        GATEWAY.release(
                browser.find("#tables [aria-current] a").getDomAttribute("href").substring(1));
    }

    @Test
    void doubtsAndSourcesAreShownAndFitANarrowScreen() throws IOException {
        Http source = GATEWAY.http().path("/admin/sources/on-the-page");
        try (var table = new TroubledTable(GATEWAY)) {
            GATEWAY.guard(table.name, "id");
            String doubt = table.raiseDoubt();
            source.put(table.sourceWithoutBroker()).orFail();
            browser.driver.executeCdpCommand(
                    "Emulation.setDeviceMetricsOverride",
                    Map.of("width", 360, "height", 740, "deviceScaleFactor", 1, "mobile", false));
            open();
            browser.submit("#login", GATEWAY.engine().user(), GATEWAY.engine().password());
            browser.see("#tables", table.name, "view in doubt");
            browser.driver.findElement(By.linkText(table.name)).click();

            browser.see("#facts", table.name + "_view may lack 1 row", doubt);
            browser.see("#sources", "on-the-page", "usage → " + table.name);
            browser.see("#summary", "attention");
            assertThat((Long) browser.driver.executeScript("return document.documentElement.scrollWidth"))
                    .isLessThanOrEqualTo(360);
            source.delete().orFail();
        }
    }

    @Test
    void aLoginIsAskedForOnlyWhereOneIsNeeded(@TempDir Path data) throws IOException {
        try (var embedded = new Gateway(GatewayOptions.local(data, null));
                var link = FaultyLink.to(embedded.url())) {
            browser.driver.get(link.url().resolve("/admin/").toString());
            browser.see("main", "is guarded yet");

            link.once("/admin/tables", Fault.answerWithoutForwarding(403, Map.of(), "{\"error\": \"Who are you?\"}"));
            browser.see("#login", "Use your ClickHouse account");
        }
    }

    @Test
    void aLongReadShowsHowFarItIs() {
        open();
        JsonObject reading = new JsonObject("""
                {"table": "a.b", "path": "/a.b", "state": "reading", "keys": 0, "doubts": [], "activity": {},
                 "progress": {"rowsRead": 250000, "rowsExpected": 1000000}}""");

        assertThat(browser.driver.executeScript("""
                        return import('/admin/page/views.js').then((views) => {
                          const list = views.tableList([JSON.parse(arguments[0])]);
                          return list.querySelector('progress').position + ' ' + list.textContent;
                        })""", reading.encode()))
                .asString()
                .startsWith("0.25 ")
                .contains("250,000 of 1,000,000 rows");
    }

    @Test
    void anotherSiteCanNeitherFrameThePageNorMakeACall() throws IOException {
        byte[] page = ("<iframe src='" + GATEWAY.url() + "/admin/'></iframe><form method=post action='" + GATEWAY.url()
                        + "/admin/tables/a.b/forget?user=owner&password=" + Account.OWNER.password()
                        + "'><button>Go</button></form>")
                .getBytes(UTF_8);
        HttpServer other = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        other.createContext("/", exchange -> {
            exchange.getResponseHeaders().add("Content-Type", "text/html");
            exchange.sendResponseHeaders(200, page.length);
            exchange.getResponseBody().write(page);
            exchange.close();
        });
        other.start();
        try {
            browser.driver.get("http://127.0.0.1:" + other.getAddress().getPort());
            assertThat(browser.console()).anyMatch(line -> line.contains("frame-ancestors"));
            browser.submit("form");
            browser.see("html", "Another site's page may not make this call");
        } finally {
            other.stop(0);
        }
    }

    private static void open() {
        browser.driver.get(GATEWAY.url() + "/admin/");
        browser.find("#account").click();
    }
}
