package fairshare.peers;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.security.Groups;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.security.YarnAuthorizationProvider;
import org.apache.hadoop.yarn.server.resourcemanager.placement.ApplicationPlacementContext;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerState;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.QueueMetrics;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppAddedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppAttemptAddedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeAddedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FSAppAttempt;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler;
import org.apache.hadoop.yarn.util.Records;

/**
 * Hadoop's FairScheduler with no resource manager around it: no thread, socket or timer runs, and
 * only the caller's events drive it. Hadoop keeps global state, so open one at a time.
 */
final class RealScheduler implements AutoCloseable {
  private final BareContext context;
  private final FairScheduler scheduler = new FairScheduler();
  private int nodes;
  private int apps;

  /** Throws if YARN refuses the file. {@code site} has settings of yarn-site.xml. */
  RealScheduler(Path allocations, Map<String, String> site) {
    DefaultMetricsSystem.setMiniClusterMode(true);
    QueueMetrics.clearQueueMetrics();
    YarnAuthorizationProvider.destroy();
    YarnConfiguration configuration = new YarnConfiguration();
    configuration.set(
        "yarn.scheduler.fair.allocation.file", allocations.toAbsolutePath().toString());
    site.forEach(configuration::set);
    Groups.getUserToGroupsMappingServiceWithLoadedConfiguration(configuration);
    UserGroupInformation.setConfiguration(configuration);
    context = new BareContext(configuration);
    context.setScheduler(scheduler);
    scheduler.setRMContext(context);
    scheduler.init(configuration);
  }

  FairScheduler scheduler() {
    return scheduler;
  }

  BusyNode addNode(long memoryMb, int cores) {
    BusyNode node = new BusyNode("node" + ++nodes, context, Resource.newInstance(memoryMb, cores));
    scheduler.handle(new NodeAddedSchedulerEvent(node));
    return node;
  }

  /** Returns the app's queue, or nothing if it is refused. */
  Optional<String> submit(String user, String queue) {
    ApplicationId id = ApplicationId.newInstance(0, ++apps);
    ApplicationSubmissionContext submission = Records.newRecord(ApplicationSubmissionContext.class);
    submission.setApplicationId(id);
    submission.setQueue(queue);
    try {
      // From 3.3 on, the resource manager places an app before the scheduler sees it.
      ApplicationPlacementContext placed =
          context.getQueuePlacementManager().placeApplication(submission, user);
      scheduler.handle(
          new AppAddedSchedulerEvent(id, placed == null ? queue : placed.getQueue(), user, placed));
    } catch (YarnException refusal) {
      return Optional.empty();
    }
    // As a timer would. Queues made for a refused app would be in the way of the next.
    scheduler.getQueueManager().removeEmptyDynamicQueues();
    return Optional.ofNullable(scheduler.getSchedulerApplications().get(id))
        .map(app -> app.getQueue().getQueueName());
  }

  /** Starts an app that needs no master, and asks for {@code count} containers on any node. */
  void run(String user, String queue, Resource size, int count) {
    ApplicationId id = ApplicationId.newInstance(0, ++apps);
    ApplicationAttemptId attempt = ApplicationAttemptId.newInstance(id, 1);
    scheduler.handle(
        new AppAddedSchedulerEvent(id, queue, user, new ApplicationPlacementContext(queue)));
    scheduler.handle(new AppAttemptAddedSchedulerEvent(attempt, false));
    ResourceRequest request =
        ResourceRequest.newInstance(Priority.newInstance(1), ResourceRequest.ANY, size, count);
    scheduler.getSchedulerApp(attempt).updateResourceRequests(List.of(request));
  }

  /** Does for the last heartbeat's grants what their apps and node would, and counts them. */
  int launchGranted(BusyNode node) {
    int count = context.granted().size();
    for (RMContainer container : context.granted()) {
      ContainerId id = container.getContainerId();
      FSAppAttempt app = scheduler.getSchedulerApp(id.getApplicationAttemptId());
      app.pullNewlyAllocatedContainers();
      app.containerLaunchedOnNode(id, node.getNodeID());
      if (container.getState() != RMContainerState.RUNNING) {
        throw new IllegalStateException(id + " is " + container.getState());
      }
      node.start(id);
    }
    context.granted().clear();
    return count;
  }

  @Override
  public void close() throws IOException {
    scheduler.close();
  }
}
