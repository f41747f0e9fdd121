//! Stations, under an engine that repeats and forges requests.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde_json::Value;
use tokio::time::timeout;
use weaver_contracts::port::ExecutionPort;
use weaver_flow::Request;
use weaver_flow_runner::{
    Decision, Recorded, RunError, RunResult, Status,
    remote::{Event, Host, Ports, Settled, Station, Stepped, Survey},
};

use crate::{JOB, world::World};

#[async_trait]
impl Ports for World {
    fn comparing(&self, _: &Recorded) -> Result<Arc<dyn ExecutionPort>, RunError> {
        Ok(Arc::new(self.clone()))
    }

    async fn calling(&self, run: &Recorded, _: &Value) -> Result<Arc<dyn ExecutionPort>, RunError> {
        self.comparing(run)
    }

    async fn may_go_on(&self, _: &Recorded, _: &Value, _: &[String]) -> Result<bool, RunError> {
        Ok(self.state().is_approved)
    }
}

/// Gives each step to two workers at once.
struct Doubling {
    stations: [Station; 2],
    events: Vec<Event>,
}

impl Doubling {
    async fn queue(world: &World, text: &str) -> Self {
        let (plan, start) = world.plan(text).unwrap();
        world.runner().queue(&plan, start, Value::Null).await.unwrap();
        let station = |_| Station::new(Arc::new(world.clone()), Arc::new(world.clone()));
        Self { stations: [0, 1].map(station), events: Vec::new() }
    }

    async fn work(&mut self, world: &World) -> RunResult {
        let own = Station::new(Arc::new(world.clone()), Arc::new(world.clone()));
        while let Survey::Go(mark, _) = own.survey("r").await.unwrap() {
            own.stint(own.read(&mark).await.unwrap().unwrap(), self).await.unwrap();
        }
        world.runner().outcome("r").await.unwrap().unwrap()
    }
}

impl Host for Doubling {
    async fn send(&mut self, request: &Request) -> Result<(), RunError> {
        let [one, other] =
            self.stations.each_ref().map(|it| it.step("r", &request.step, request.attempt));
        let (one, other) = tokio::join!(one, other);
        assert_eq!(one, other);
        let settled = match one? {
            Stepped::Answered(mark) => {
                let excerpt = self.stations[0].read(&mark).await?.unwrap();
                Settled::Answered(excerpt.answer_to(request).unwrap())
            }
            _ => Settled::Waits { approval: None, reason: String::new() },
        };
        self.events.push(Event::Settled(request.ticket, settled));
        Ok(())
    }

    fn set_timer(&mut self, ticket: u64, _: Duration) {
        self.events.push(Event::Due(ticket));
    }

    fn cancel(&mut self, _: u64) {}

    async fn next(&mut self) -> Result<Event, RunError> {
        Ok(self.events.pop().unwrap())
    }

    async fn pause(&mut self) {}

    fn is_late(&self) -> bool {
        false
    }

    fn random(&mut self) -> f64 {
        0.5
    }
}

#[tokio::test(start_paused = true)]
async fn workers_give_the_local_result_and_make_each_write_once() {
    let (local, world) = (World::new(), World::new());
    let result = Doubling::queue(&world, JOB).await.work(&world).await;
    assert_eq!((result, world.writes()), (local.run(JOB).await.unwrap(), local.writes()));
    assert_eq!(world.runner().replay("r", None).await.unwrap().divergences, []);
}

#[tokio::test(start_paused = true)]
async fn a_step_that_is_not_due_is_not_made() {
    let world = World::new();
    let text = "steps: [{id: a, tool: guarded}, {id: b, tool: write}]";
    let mut engine = Doubling::queue(&world, text).await;
    assert_eq!(engine.work(&world).await.status, Status::NeedsApproval);
    assert_eq!(world.runner().resume("r", None).await, Err(RunError::OnWorkers("r".into())));

    world.state().is_approved = true;
    let station = &engine.stations[0];
    assert!(matches!(station.survey("r").await, Ok(Survey::Go(..))));
    for (run, step, attempt) in [("r", "b", 1), ("r", "a", 2), ("other", "a", 1)] {
        assert_eq!(station.step(run, step, attempt).await, Ok(Stepped::Halted));
    }
    world.runner().cancel("r").await.unwrap();
    assert_eq!(station.step("r", "a", 1).await, Ok(Stepped::Halted));
    assert_eq!(world.state().calls, 0);
}

#[tokio::test(start_paused = true)]
async fn a_write_whose_worker_died_waits_for_a_person() {
    for (decision, writes) in [(Decision::RunAgain, 2), (Decision::Done(Value::Null), 1)] {
        let world = World::new();
        let text = "steps: [{id: a, tool: write}, {id: b, tool: write}]";
        let mut engine = Doubling::queue(&world, text).await;
        engine.stations[0].survey("r").await.unwrap();
        timeout(Duration::from_millis(10), engine.stations[0].step("r", "a", 1)).await.unwrap_err();
        assert_eq!(engine.stations[1].step("r", "a", 1).await, Ok(Stepped::Halted));
        assert_eq!(engine.work(&world).await.status, Status::NeedsDecision);

        world.runner().queue_again("r", Some(decision), Value::Null).await.unwrap();
        assert!(engine.work(&world).await.success);
        assert_eq!(world.writes().len(), writes);
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_outlasts_an_outage_during_which_the_run_is_resumed() {
    for is_stored in [false, true] {
        let world = World::new();
        let mut engine = Doubling::queue(&world, "steps: [{id: a, tool: write}]").await;
        engine.stations[0].survey("r").await.unwrap();
        let appends = world.state().appends;
        world.state().crash = Some((appends + 1, is_stored));
        let resume = async {
            tokio::time::sleep(Duration::from_millis(2200)).await;
            assert!(std::mem::take(&mut world.state().is_down));
            if !is_stored {
                world.runner().queue_again("r", None, Value::Null).await.unwrap();
            }
        };
        let (stepped, ()) = tokio::join!(engine.stations[0].step("r", "a", 1), resume);
        assert!(matches!(stepped, Ok(Stepped::Answered(_))), "{stepped:?}");
        assert!(engine.work(&world).await.success);
        assert_eq!(world.writes(), ["a"]);
    }
}
