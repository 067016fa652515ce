package io.hapax;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
    /** A package may use only those before it. */
    private static final List<String> LAYERS = Stream.of(
                    "concurrent streams sql types rows compress clickhouse",
                    "scan dictionary parts upsert.merge upsert.ddl",
                    "api protocol dedup upsert sharding cluster ingest",
                    "store.server store.state store.table store.upsert store.distributed",
                    "audit auth tables cleanup doctor",
                    "http kafka.decode kafka udf admin",
                    "embedded server cli")
            .flatMap(line -> Stream.of(line.split(" ")))
            .map(name -> "io.hapax." + name)
            .toList();

    private static final JavaClasses CLASSES = new ClassFileImporter()
            .withImportOption(new ImportOption.DoNotIncludeTests())
            .importPackages("io.hapax");

    @Test
    void everyPackageHasALayer() {
        assertThat(CLASSES.stream().map(JavaClass::getPackageName).distinct())
                .containsExactlyInAnyOrderElementsOf(LAYERS);
    }

    @Test
    void packagesUseOnlyThoseBeforeThem() {
        assertThat(CLASSES.stream()
                        .flatMap(type -> type.getDirectDependenciesFromSelf().stream())
                        .filter(use -> layer(use.getTargetClass()) > layer(use.getOriginClass()))
                        .map(use -> use.getOriginClass().getName() + " uses "
                                + use.getTargetClass().getName())
                        .distinct())
                .isEmpty();
    }

    @Test
    void onlyStartUpUsesTheEmbeddedEngine() {
        noClasses()
                .that()
                .resideOutsideOfPackages("io.hapax.embedded", "io.hapax.server", "io.hapax.cli")
                .should()
                .dependOnClassesThat()
                .resideInAPackage("io.hapax.embedded")
                .check(CLASSES);
    }

    @Test
    void theProtocolRunsWithoutClickHouseAndVertx() {
        noClasses()
                .that()
                .resideInAnyPackage("io.hapax.protocol", "io.hapax.dedup", "io.hapax.parts")
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage("io.vertx..", "java.sql..", "com.clickhouse..")
                .check(CLASSES);
    }

    private static int layer(JavaClass type) {
        return LAYERS.indexOf(type.getPackageName());
    }
}
