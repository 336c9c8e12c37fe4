import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;

/** What the benchmarks' Kafka Streams applications share. */
final class Support {
  private static final ObjectMapper MAPPER = new ObjectMapper().disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);

  static <T> Serde<T> json(Class<T> type) {
    var reader = MAPPER.readerFor(type);
    var writer = MAPPER.writerFor(type);
    return Serdes.serdeFrom(
        (topic, value) -> {
          try {
            return value == null ? null : writer.writeValueAsBytes(value);
          } catch (IOException error) {
            throw new UncheckedIOException(error);
          }
        },
        (topic, bytes) -> {
          try {
            return bytes == null ? null : reader.readValue(bytes);
          } catch (IOException error) {
            throw new UncheckedIOException(error);
          }
        });
  }

  /** Exactly once, with the larger batches and cache that Kafka's docs advise for throughput. Any failure ends the JVM. */
  static KafkaStreams streams(StreamsBuilder builder, String bootstrap, String name, String folder, int threads) {
    var properties = new Properties();
    properties.put("bootstrap.servers", bootstrap);
    properties.put("application.id", name);
    properties.put("state.dir", folder);
    properties.put("processing.guarantee", "exactly_once_v2");
    properties.put("topology.optimization", "all");
    properties.put("num.stream.threads", threads);
    properties.put("statestore.cache.max.bytes", 256L << 20);
    properties.put("producer.batch.size", 256 << 10);
    properties.put("consumer.max.poll.records", 5000);
    var streams = new KafkaStreams(builder.build(properties), properties);
    streams.setUncaughtExceptionHandler(error -> {
      error.printStackTrace();
      Runtime.getRuntime().halt(1);
      return null;
    });
    return streams;
  }
}
