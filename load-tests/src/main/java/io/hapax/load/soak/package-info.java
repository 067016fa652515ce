/** Keeps clients writing through random faults, and checks the table against their own record of what was acknowledged. */
@NullMarked
package io.hapax.load.soak;

import org.jspecify.annotations.NullMarked;
