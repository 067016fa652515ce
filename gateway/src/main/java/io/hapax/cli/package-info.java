/**
 * The {@code hapax} command. {@link io.hapax.cli.Main} fills a subcommand's options from arguments and variables, reports
 * all their problems at once, and only then runs it.
 */
@NullMarked
package io.hapax.cli;

import org.jspecify.annotations.NullMarked;
