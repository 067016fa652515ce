/** Sources, which feed guarded tables from Kafka topics. */
@NullMarked
package io.hapax.kafka;

import org.jspecify.annotations.NullMarked;
