//! Dispatches the page's queries about a finished run.

use unbraid_api::{
    predicted_feature::GetPredictedFeature,
    programs::GetEnrichment,
    queries::{AnyQuery, GetVelocityArrows, Query},
};
use unbraid_core::Result;
use unbraid_engine::{QueryHandler, RunResult};
use unbraid_rpc::server::Responder;
use wasm_split_helpers::wasm_split;

/// Sends the response to `query`, unless it returns an error.
pub async fn respond_to_query(result: &RunResult, query: AnyQuery, responder: Responder) -> Result<()> {
    match query {
        AnyQuery::GetModel(query) => send_response(result, query, responder),
        AnyQuery::GetPrograms(query) => send_response(result, query, responder),
        AnyQuery::GetProgramDetails(query) => send_response(result, query, responder),
        AnyQuery::FindGenePrograms(query) => send_response(result, query, responder),
        AnyQuery::GetTraversal(query) => send_response(result, query, responder),
        AnyQuery::SearchFeatures(query) => send_response(result, query, responder),
        AnyQuery::GetFeatureValues(query) => send_response(result, query, responder),
        AnyQuery::GetEmbedding(query) => send_response(result, query, responder),
        AnyQuery::GetResponse(query) => send_response(result, query, responder),
        AnyQuery::GetTrials(query) => send_response(result, query, responder),
        // The page sends it for every run, also without a prediction.
        AnyQuery::GetPrediction(query) => send_response(result, query, responder),
        AnyQuery::GetEnrichment(query) => send_enrichment(result, query, responder).await,
        AnyQuery::GetPredictedFeature(query) => send_predicted_feature(result, query, responder).await,
        AnyQuery::GetVelocityArrows(query) => send_velocity_arrows(result, query, responder).await,
    }
}

fn send_response<Q: Query>(result: &RunResult, query: Q, responder: Responder) -> Result<()>
where
    RunResult: QueryHandler<Q>,
{
    responder.send_response(&Result::<_>::Ok(result.handle_query(query)?));
    Ok(())
}

#[wasm_split(extras, fallible)]
fn send_enrichment(result: &RunResult, query: GetEnrichment, responder: Responder) -> Result<()> {
    send_response(result, query, responder)
}

#[wasm_split(extras, fallible)]
fn send_predicted_feature(result: &RunResult, query: GetPredictedFeature, responder: Responder) -> Result<()> {
    send_response(result, query, responder)
}

#[wasm_split(extras, fallible)]
fn send_velocity_arrows(result: &RunResult, query: GetVelocityArrows, responder: Responder) -> Result<()> {
    send_response(result, query, responder)
}
