/**
 * The REST calls under {@code /admin}, {@code /metrics} and the console. {@link io.hapax.admin.AdminApi} routes a
 * request to one of the {@code *Calls} classes, which checks the caller's ClickHouse grants before it does anything else.
 */
@NullMarked
package io.hapax.admin;

import org.jspecify.annotations.NullMarked;
