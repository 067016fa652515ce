/**
 * Turns Kafka records into JSONEachRow rows, for sources that map {@code fields}, use a schema registry or read Debezium's
 * changes. A {@code FieldReader} finds the wanted fields in JSON or Avro, and a {@link io.hapax.kafka.decode.RowDecoder}
 * writes them under their columns' names. The rows then take the same way as any others.
 */
@NullMarked
package io.hapax.kafka.decode;

import org.jspecify.annotations.NullMarked;
