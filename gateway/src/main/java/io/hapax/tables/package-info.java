/** The registry of guarded tables. It builds what runs for each, and starts and stops it as guards change. */
@NullMarked
package io.hapax.tables;

import org.jspecify.annotations.NullMarked;
