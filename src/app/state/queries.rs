//! Reactive queries about the selected model.

use std::{any::Any, sync::Arc};

use futures::{FutureExt, future::LocalBoxFuture};
use leptos::prelude::*;
use unbraid_api::queries::Query;
use unbraid_core::{Error, Result};

use super::{
    run::SelectedModel,
    run_state::{RunState, create_arc_slice, use_run_state},
    ui_state::use_ui_state,
};
use crate::client::EngineClient;

/// A response, with the model and run that it describes.
pub struct QueryResult<T> {
    pub model: Arc<SelectedModel>,
    pub response: T,
}

pub type QuerySignal<T> = Signal<Option<Arc<QueryResult<T>>>>;

/// A [`QueryResult`] without its type, so that `LocalResource` is compiled once for all queries.
type AnyResult = Arc<dyn Any + Send + Sync>;
type SendQuery = dyn Fn(&Arc<SelectedModel>) -> Option<LocalBoxFuture<'static, Result<AnyResult>>>;

/// Sends the query from `create_query` whenever the selected model, or a signal that `create_query` reads, changes.
///
/// The signal is `None` without a selected model or a query. It keeps the previous result until the next one arrives,
/// so a view either compares [`QueryResult::model`] with the model that it draws, or applies [`get_visibility`]. An
/// error clears the result, and is shown as a warning.
pub fn use_query<Q>(create_query: impl Fn(&SelectedModel) -> Option<Q> + 'static) -> QuerySignal<Q::Response>
where
    Q: Query<Response: Send + Sync + 'static> + 'static,
{
    let client = expect_context::<EngineClient>();
    let resource = create_resource(Box::new(move |model| {
        let (response, model) = (client.send_query(model.run.id, create_query(model)?), model.clone());
        Some(async { Ok(Arc::new(QueryResult { model, response: response.await? }) as AnyResult) }.boxed_local())
    }));
    // As the resource's only subscriber, the memo notifies only for a new result, and no other signal can clear the
    // resource's dirty flag.
    let result = create_arc_slice(move || resource.get()?);
    Signal::derive(move || result.get()?.downcast().ok())
}

/// Returns the CSS `visibility` of a view of `query`. The result for a previous model is invisible, and keeps its space
/// so that the page does not shift before the next one arrives.
pub fn get_visibility<T: Send + Sync + 'static>(run_state: RunState, query: QuerySignal<T>) -> &'static str {
    let models = query.get().zip(run_state.selected_model.get());
    if models.is_none_or(|(result, model)| Arc::ptr_eq(&result.model, &model)) { "visible" } else { "hidden" }
}

fn create_resource(send_query: Box<SendQuery>) -> LocalResource<Option<AnyResult>> {
    let (run_state, ui_state) = (use_run_state(), use_ui_state());
    let last_result = ArcStoredValue::new(None);
    LocalResource::new(move || {
        let request = run_state.selected_model.get().and_then(|model| Some((model.run.id, send_query(&model)?)));
        let last_result = last_result.clone();
        async move {
            match request {
                Some((run_id, response)) => match response.await {
                    _ if !run_state.is_finished_run(run_id) => {}
                    Ok(result) => last_result.set_value(Some(result)),
                    Err(error) => {
                        last_result.set_value(None);
                        if error != Error::Canceled {
                            ui_state.show_warning(error);
                        }
                    }
                },
                None => last_result.set_value(None),
            }
            last_result.get_value()
        }
    })
}
