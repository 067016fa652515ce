/** Primary-key tables: folds each row into its key's current one, and logs the change. */
@NullMarked
package io.hapax.upsert;

import org.jspecify.annotations.NullMarked;
