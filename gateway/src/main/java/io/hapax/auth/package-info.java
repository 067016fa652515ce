/**
 * Who a client is and what it may do. The gateway keeps no accounts: it reads a request's credentials and asks
 * ClickHouse, under those credentials, for the client's settings and grants.
 */
@NullMarked
package io.hapax.auth;

import org.jspecify.annotations.NullMarked;
