/** Checks whether Hapax will work on a ClickHouse server under a given account, and changes nothing there. */
@NullMarked
package io.hapax.doctor;

import org.jspecify.annotations.NullMarked;
