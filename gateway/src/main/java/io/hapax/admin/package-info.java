/** The REST calls under {@code /admin}, and {@code /metrics}. */
@NullMarked
package io.hapax.admin;

import org.jspecify.annotations.NullMarked;
