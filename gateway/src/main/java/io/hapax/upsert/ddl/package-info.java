/** Parses the statements that create, change and drop primary-key tables. */
@NullMarked
package io.hapax.upsert.ddl;

import org.jspecify.annotations.NullMarked;
