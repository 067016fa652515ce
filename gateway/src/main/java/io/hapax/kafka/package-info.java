/**
 * Sources, which feed guarded and primary-key tables from Kafka topics. {@link io.hapax.kafka.Sources} runs a {@link
 * io.hapax.kafka.Source} for each definition. Its {@code ConsumerLoop} polls records into a {@code PartitionBatcher}, and
 * commits their offsets once the {@code RecordWriter} has stored them or made them dead letters.
 */
@NullMarked
package io.hapax.kafka;

import org.jspecify.annotations.NullMarked;
