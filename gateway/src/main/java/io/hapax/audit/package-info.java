/**
 * Records a guard's duplicate rows in a table beside it, with the columns in which each differs from the stored row. {@link
 * io.hapax.audit.AuditQueue} groups the inserts, and {@link io.hapax.audit.AuditTable} runs the SQL.
 */
@NullMarked
package io.hapax.audit;

import org.jspecify.annotations.NullMarked;
