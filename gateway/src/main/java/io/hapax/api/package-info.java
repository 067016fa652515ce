/** What the front ends see of a guarded table: its calls, options, status and errors. */
@NullMarked
package io.hapax.api;

import org.jspecify.annotations.NullMarked;
