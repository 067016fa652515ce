/** The processes that a load test starts, measures and stops. */
@NullMarked
package io.hapax.load.rig;

import org.jspecify.annotations.NullMarked;
