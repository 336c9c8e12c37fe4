import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.math.BigDecimal;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListConsumerGroupOffsetsOptions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.Joined;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.kstream.TimeWindows;

/** Runs a query for each line "QUERY NAME" on stdin. Each record type holds only the fields that its queries use. */
public final class Nexmark {
  public record Bid(long bidder, long price, long date_time, String extra) {}
  public record Converted(long bidder, BigDecimal price, long date_time, String extra) {}
  public record Price(long price) {}
  public record Offer(long bidder, long price, long date_time) {}
  public record Auction(long reserve, long expires, long seller, long category, long date_time) {}
  public record Person(String name, String city, String state, long date_time) {}
  public record Local(String name, String city, String state, long auction) {}
  public record Closing(long category, long price) {}
  public record Average(long total, long auctions) {}
  public record Hottest(long hottest) {}
  public record Highest(long highest) {}
  public record Seller(String name, long reserve) {}

  private static final Serde<String> TEXT = Serdes.String();
  private static final Serde<Long> LONG = Serdes.Long();
  private static final BigDecimal EURO = new BigDecimal("0.908");
  private static final Set<String> STATES = Set.of("OR", "ID", "CA");
  private static final Duration WINDOW = Duration.ofSeconds(10);
  private static final Duration GRACE = Duration.ofHours(1);
  /** The clock starts here, so joining the group and opening the stores are not counted. */
  private static volatile long firstRecordNanos;

  private static <T> Consumed<String, T> consumed(Class<T> type) {
    return Consumed.with(TEXT, Support.json(type)).withTimestampExtractor((record, partitionTime) -> {
      if (firstRecordNanos == 0) firstRecordNanos = System.nanoTime();
      return record.timestamp();
    });
  }

  private static <T> Produced<String, T> produced(Class<T> type) {
    return Produced.with(TEXT, Support.json(type));
  }

  private static void define(StreamsBuilder builder, String query, String output) {
    switch (query) {
      case "q0" -> builder.stream("bid", consumed(Bid.class)).to(output, produced(Bid.class));
      case "q1" -> builder.stream("bid", consumed(Bid.class))
          .mapValues(bid -> new Converted(bid.bidder, EURO.multiply(BigDecimal.valueOf(bid.price)), bid.date_time, bid.extra))
          .to(output, produced(Converted.class));
      case "q2" -> builder.stream("bid", consumed(Price.class))
          .filter((auction, bid) -> Long.parseLong(auction) % 123 == 0)
          .to(output, produced(Price.class));
      case "q3" -> builder.stream("auction", consumed(Auction.class))
          .filter((id, auction) -> auction.category == 10)
          .map((id, auction) -> KeyValue.pair(Long.toString(auction.seller), Long.parseLong(id)))
          .join(
              builder.table("person", consumed(Person.class)),
              (auction, person) -> new Local(person.name, person.city, person.state, auction),
              Joined.with(TEXT, LONG, null))
          .filter((seller, local) -> STATES.contains(local.state))
          .to(output, produced(Local.class));
      case "q4" -> builder.stream("bid", consumed(Offer.class))
          .join(builder.table("auction", consumed(Auction.class)), (bid, auction) ->
              bid.date_time >= auction.date_time && bid.date_time <= auction.expires ? new Closing(auction.category, bid.price) : null)
          .filter((auction, closing) -> closing != null)
          .groupByKey(Grouped.with(TEXT, Support.json(Closing.class)))
          .reduce((left, right) -> right.price > left.price ? right : left)
          .groupBy((auction, closing) -> KeyValue.pair(Long.toString(closing.category), closing.price), Grouped.with(TEXT, LONG))
          .aggregate(
              () -> new Average(0, 0),
              (category, price, sum) -> new Average(sum.total + price, sum.auctions + 1),
              (category, price, sum) -> new Average(sum.total - price, sum.auctions - 1),
              Materialized.with(TEXT, Support.json(Average.class)))
          .toStream()
          .to(output, produced(Average.class));
      case "q5" -> builder.stream("bid", consumed(Price.class))
          .groupByKey()
          .windowedBy(TimeWindows.ofSizeAndGrace(WINDOW, GRACE).advanceBy(Duration.ofSeconds(2)))
          .count()
          .toStream()
          .map((auction, bids) ->
              KeyValue.pair(Long.toString(auction.window().start()), bids * 1_000_000_000 + Long.parseLong(auction.key())))
          .groupByKey(Grouped.with(TEXT, LONG))
          .reduce(Math::max)
          .toStream()
          .mapValues(Hottest::new)
          .to(output, produced(Hottest.class));
      case "q7" -> builder.stream("bid", consumed(Offer.class))
          .map((auction, bid) -> KeyValue.pair("all", bid.price * 1_000_000 + bid.bidder))
          .groupByKey(Grouped.with(TEXT, LONG))
          .windowedBy(TimeWindows.ofSizeAndGrace(WINDOW, GRACE))
          .reduce(Math::max)
          .toStream()
          .map((all, highest) -> KeyValue.pair(Long.toString(all.window().start()), new Highest(highest)))
          .to(output, produced(Highest.class));
      case "q8" -> {
        KStream<String, Auction> bySeller =
            builder.stream("auction", consumed(Auction.class)).selectKey((id, auction) -> Long.toString(auction.seller));
        builder.stream("person", consumed(Person.class))
            .join(
                bySeller,
                (person, auction) ->
                    person.date_time / 10_000 == auction.date_time / 10_000 ? new Seller(person.name, auction.reserve) : null,
                JoinWindows.ofTimeDifferenceAndGrace(WINDOW, GRACE),
                StreamJoined.with(TEXT, Support.json(Person.class), Support.json(Auction.class)))
            .filter((id, seller) -> seller != null)
            .to(output, produced(Seller.class));
      }
      default -> throw new IllegalArgumentException(query);
    }
  }

  /** The offsets are read before the ends, so what a committed input caused is within those ends. */
  private static boolean isDone(Admin admin, KafkaStreams streams, String name) throws Exception {
    var options = new ListConsumerGroupOffsetsOptions().requireStable(true);
    var committed = admin.listConsumerGroupOffsets(name, options).partitionsToOffsetAndMetadata().get();
    Map<TopicPartition, OffsetSpec> inputs = new HashMap<>();
    for (var thread : streams.metadataForLocalThreads()) {
      for (var task : thread.activeTasks()) task.topicPartitions().forEach(each -> inputs.put(each, OffsetSpec.latest()));
    }
    if (inputs.isEmpty() || streams.state() != KafkaStreams.State.RUNNING) return false;
    for (var end : admin.listOffsets(inputs).all().get().entrySet()) {
      var reached = committed.get(end.getKey());
      int marker = end.getKey().topic().endsWith("-repartition") ? 1 : 0;
      if ((reached == null ? 0 : reached.offset()) + marker < end.getValue().offset()) return false;
    }
    return true;
  }

  public static void main(String[] arguments) throws Exception {
    var lines = new BufferedReader(new InputStreamReader(System.in));
    try (var admin = Admin.create(Map.of("bootstrap.servers", arguments[0], "retry.backoff.ms", "5", "retry.backoff.max.ms", "20"))) {
      for (String line; (line = lines.readLine()) != null; ) {
        String query = line.split(" ")[0];
        String name = line.split(" ")[1];
        admin.createTopics(List.of(new NewTopic(name, 4, (short) 1))).all().get();
        var builder = new StreamsBuilder();
        define(builder, query, name);
        var streams = Support.streams(builder, arguments[0], name, arguments[1], Runtime.getRuntime().availableProcessors());
        firstRecordNanos = 0;
        streams.start();
        while (firstRecordNanos == 0) Thread.sleep(25);
        while (!isDone(admin, streams, name)) Thread.sleep(25);
        System.out.println(name + " took " + (System.nanoTime() - firstRecordNanos) / 1e9);
        streams.close();
        streams.cleanUp();
        System.out.println(name + " closed");
      }
    }
  }
}
