/** Writes results into the performance page. */
@NullMarked
package io.hapax.load.report;

import org.jspecify.annotations.NullMarked;
