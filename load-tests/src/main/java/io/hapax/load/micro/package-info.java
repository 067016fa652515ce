/** Measurements of the scanners and the dictionary alone. */
@NullMarked
package io.hapax.load.micro;

import org.jspecify.annotations.NullMarked;
