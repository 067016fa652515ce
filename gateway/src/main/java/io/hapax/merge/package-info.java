/** What primary-key tables mean, apart from any I/O: their statements, options, rows and merge engines. */
@NullMarked
package io.hapax.merge;

import org.jspecify.annotations.NullMarked;
