package fairshare.peers;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FSQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.HiddenSettings;

/**
 * For each line of JSON on standard input, loads a file into the real scheduler and prints a line
 * with its queues' settings and steady shares, and where each app went.
 */
public final class Describe {
  record App(String user, String queue) {}

  record Question(String file, Map<String, String> site, long memoryMb, int cores, List<App> apps) {
  }

  private Describe() {}

  private static Map<String, Long> amounts(Resource resource) {
    return Map.of("memory", resource.getMemorySize(), "cpu", (long) resource.getVirtualCores());
  }

  private static Map<String, Object> settings(FSQueue queue) {
    Map<String, Object> settings = new TreeMap<>(HiddenSettings.of(queue));
    settings.put("weight", queue.getWeight());
    settings.put("policy", queue.getPolicy().getName());
    settings.put("min", amounts(queue.getMinShare()));
    settings.put("max", amounts(queue.getMaxShare()));
    settings.put("max_container", amounts(queue.getMaximumContainerAllocation()));
    settings.put("max_apps", queue.getMaxRunningApps());
    settings.put("preemptible", queue.isPreemptable());
    settings.put("steady_share", amounts(queue.getSteadyFairShare()));
    return settings;
  }

  private static Map<String, Object> answer(Question question) throws IOException {
    RealScheduler yarn;
    try {
      yarn = new RealScheduler(Path.of(question.file()), question.site());
    } catch (RuntimeException refusal) {
      Throwable cause = refusal;
      while (cause.getCause() != null) {
        cause = cause.getCause();
      }
      return Map.of("error", cause.toString());
    }
    try (yarn) {
      yarn.addNode(question.memoryMb(), question.cores());
      Map<String, Object> queues = new TreeMap<>();
      for (FSQueue queue : yarn.scheduler().getQueueManager().getQueues()) {
        queues.put(queue.getName(), settings(queue));
      }
      List<String> placed = question.apps()
                                .stream()
                                .map(app -> yarn.submit(app.user(), app.queue()).orElse(""))
                                .toList();
      return Map.of("queues", queues, "placed", placed);
    }
  }

  public static void main(String[] arguments) throws IOException {
    Gson json = new GsonBuilder().serializeSpecialFloatingPointValues().create();
    BufferedReader input =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      System.out.println(json.toJson(answer(json.fromJson(line, Question.class))));
    }
  }
}
