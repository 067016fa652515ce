/** Billing rows, and the Gatling simulation that sends them. */
@NullMarked
package io.hapax.load.traffic;

import org.jspecify.annotations.NullMarked;
