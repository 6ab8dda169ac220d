//! The response table of a selection of label columns, which is computed on demand and depends on no model.

use unbraid_analysis::response::{Measurements, ResponseDesign, ResponseTable};
use unbraid_api::response::ResponseSelection;
use unbraid_core::{Error, Result};
use unbraid_data::{Dataset, PreprocessedData};

/// A selection, and the predicted contrasts from which its defaults are resolved.
pub type ResponseKey = (ResponseSelection, Vec<(String, [String; 2])>);

pub struct ResponseStage {
    pub column_names: Vec<String>,
    /// `None` without a condition. A design keeps its error, so that the page can still show and change its columns.
    pub comparison: Option<(ResponseDesign, Result<ResponseTable>)>,
}

impl ResponseStage {
    /// Returns `Error::Canceled` if the rows are not cells, since the page then sends no query.
    pub fn new(
        loaded_dataset: &Dataset,
        data: &PreprocessedData,
        (selection, contrasts): &ResponseKey,
    ) -> Result<Self> {
        let value_scale = data.value_scale.filter(|_| loaded_dataset.image_shape.is_none()).ok_or(Error::Canceled)?;
        let columns = ResponseDesign::list_columns(data);
        let comparison = ResponseDesign::new(data, &columns, selection, contrasts).map(|design| {
            let table = ResponseTable::new(&Measurements::from_run(loaded_dataset, data, value_scale), &design);
            (design, table)
        });
        Ok(Self { column_names: columns.into_iter().map(|column| column.name).collect(), comparison })
    }
}
