/**
 * Several gateways: how they find each other, which owns what, and how the others reach it. Nothing here is needed for
 * exactness, which comes from the guards' fence alone.
 */
@NullMarked
package io.hapax.cluster;

import org.jspecify.annotations.NullMarked;
