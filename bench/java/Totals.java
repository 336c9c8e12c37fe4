import java.math.BigDecimal;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;

/** Sums Debezium's orders by customer into the topic "totals". Arguments: BOOTSTRAP FOLDER TOPIC. */
public final class Totals {
  public record Order(int customer, BigDecimal amount) {}
  public record Envelope(Order after) {}
  public record Total(long orders, BigDecimal total) {}

  public static void main(String[] arguments) {
    var text = Serdes.String();
    var builder = new StreamsBuilder();
    builder.stream(arguments[2], Consumed.with(text, Support.json(Envelope.class)))
        .mapValues(Envelope::after)
        .toTable(Materialized.with(text, Support.json(Order.class)))
        .groupBy((id, order) -> KeyValue.pair(Integer.toString(order.customer), order), Grouped.with(text, Support.json(Order.class)))
        .aggregate(
            () -> new Total(0, BigDecimal.ZERO),
            (customer, order, sum) -> new Total(sum.orders + 1, sum.total.add(order.amount)),
            (customer, order, sum) -> new Total(sum.orders - 1, sum.total.subtract(order.amount)),
            Materialized.with(text, Support.json(Total.class)))
        .toStream()
        .to("totals", Produced.with(text, Support.json(Total.class)));
    Support.streams(builder, arguments[0], "totals", arguments[1], 1).start();
  }
}
