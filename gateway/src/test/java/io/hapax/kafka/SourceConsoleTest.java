package io.hapax.kafka;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.admin.Browser;
import io.hapax.testing.TestGateway;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A source's whole life in the console, in a real browser and against a real broker. */
@Tag("long")
class SourceConsoleTest {
    private static final TestGateway GATEWAY = TestGateway.shared();

    @Test
    void aSourceIsCreatedPausedRewoundMendedRetriedAndDeleted() {
        String table = GATEWAY.engine().newDatabase() + ".events";
        GATEWAY.query("CREATE TABLE " + table
                + " (id String, n UInt8, CONSTRAINT small CHECK n < 10) ENGINE = MergeTree ORDER BY id");
        GATEWAY.guard(table, "id");
        try (var browser = new Browser();
                TestSource source = TestSource.into(GATEWAY, table, 1)) {
            TestSource.BROKER.send(
                    source.topic(),
                    "{\"data\": {\"id\": \"a\"}, \"n\": 1}",
                    "{\"data\": {\"id\": \"<b>\"}, \"n\": 50}",
                    "<html>");
            browser.signIn(
                    GATEWAY.url(),
                    "new-source",
                    GATEWAY.engine().user(),
                    GATEWAY.engine().password());
            browser.type("name", source.topic());
            browser.type("brokers", TestSource.BROKER.address);
            browser.type("topics", source.topic());
            browser.find("option[value='" + table + "']").click();
            browser.click("Add column");
            browser.find("[placeholder=column]").sendKeys("id");
            browser.find("[placeholder=field]").sendKeys("data.id");
            browser.click("Create source");
            browser.see("#attention", "2 records could not be stored");

            browser.click("Review and retry");
            browser.see("#dead-letters", "offset 1", "Constraint", "\"<b>\"", "<html>");
            GATEWAY.query("ALTER TABLE " + table + " DROP CONSTRAINT small");
            browser.confirm("Retry all…", "Retry 2 dead letters?");
            browser.see("dialog", "1 record stored, and 1 rejected again");
            browser.click("Close");
            browser.see("#attention", "1 record could not be stored");
            GATEWAY.query(browser.find("#dead-letters .sql pre").getText());
            browser.see(".page-header", "Running");

            browser.click("Pause");
            browser.see(".page-header", "Paused");
            TestSource.BROKER.send(source.topic(), "{\"data\": {\"id\": \"c\"}, \"n\": 3}");
            browser.see("#attention", "Waiting in Kafka: 1 record");
            browser.click("Rewind…");
            browser.click("The start");
            browser.see("dialog", "About 3 records will be read again");
            browser.click("Rewind");
            browser.see("#toast", "reads 3 records again");
            browser.click("Settings");
            browser.click("More options");
            browser.type("start", "latest");
            browser.confirm("Review changes…", "start", "latest");
            browser.see("#toast", "is changed");
            browser.click("Resume");
            source.awaitDrained();
            assertThat(source.status().getJsonObject("fields").getString("id")).isEqualTo("data.id");
            assertThat(GATEWAY.query("SELECT id FROM " + table + " ORDER BY n")).isEqualTo("a\nc\n<b>");

            browser.confirm("Delete…", "Nothing more reaches " + table);
            browser.see("#toast", "is deleted");
            assertThat(source.admin("").get().status()).isEqualTo(404);
            assertThat(browser.errors()).isEmpty();
        }
    }
}
