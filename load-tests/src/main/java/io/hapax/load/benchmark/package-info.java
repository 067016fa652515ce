/** The sections of the benchmark. */
@NullMarked
package io.hapax.load.benchmark;

import org.jspecify.annotations.NullMarked;
