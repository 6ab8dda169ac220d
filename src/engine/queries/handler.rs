//! The interface that pairs each query with its response type.

use unbraid_api::queries::Query;
use unbraid_core::Result;

pub trait QueryHandler<Q: Query> {
    fn handle_query(&self, query: Q) -> Result<Q::Response>;
}
