//! The files that a finished run exports.

mod anndata;
mod predicted_cells;
mod programs;
mod response;
mod tables;

use unbraid_api::protocol::ExportKind;
use unbraid_core::{Error, Result};
use unbraid_formats::tensors::write_tensors;

use crate::{
    archive::{RunManifest, SavedFit, write_archive},
    result::RunResult,
};

impl RunResult {
    /// Calls [`Self::export_file_async`], which never waits in a native build.
    #[cfg(not(target_family = "wasm"))]
    pub fn export_file(&self, kind: ExportKind) -> Result<Vec<u8>> {
        unbraid_core::code_splitting::run_synchronously(self.export_file_async(kind))
    }

    /// In a browser, the first `.h5ad` export fetches the code that writes it.
    pub async fn export_file_async(&self, kind: ExportKind) -> Result<Vec<u8>> {
        let (data, dataset, task) = (&self.stage.data, &self.loaded_data.dataset, self.task.as_ref());
        match kind {
            ExportKind::Report => Ok(self.to_report_json()),
            ExportKind::Weights(model_index) => {
                let model = &self.get_model(model_index)?.fit.model;
                let mut tensors = model.to_tensors();
                tensors.extend(model.to_shared_tensors().unwrap_or_default());
                Ok(write_tensors(&tensors))
            }
            ExportKind::AnnData(model_index) => anndata::export_anndata(self, model_index).await,
            ExportKind::LoadedAnnData(model_index) => anndata::annotate_data(self, model_index, None).await,
            ExportKind::PredictedCells(model_index, method) => {
                predicted_cells::export_predicted_cells(self, model_index, method.as_deref()).await
            }
            ExportKind::Latents(model_index) => {
                Ok(tables::export_latents(data, &self.get_model(model_index)?.fit.latent))
            }
            ExportKind::Programs(model_index) => programs::export_programs(self, model_index),
            ExportKind::Enrichment(model_index, file) => programs::export_enrichment(self, model_index, &file),
            ExportKind::Predictions(model_index) => {
                let (task, predictions) =
                    task.zip(self.get_model(model_index)?.predictions.as_ref()).ok_or(Error::Canceled)?;
                Ok(tables::export_predictions(data, task, predictions))
            }
            ExportKind::DpcaAxes => Ok(tables::export_dpca_axes(data, self.dpca.as_ref().ok_or(Error::Canceled)?)),
            ExportKind::Response(selection) => {
                response::export_response(&*self.get_response(selection)?, &dataset.feature_names)
            }
            ExportKind::Archive => write_archive(Some(self.to_saved_fit()), Some(dataset)),
            ExportKind::FitArchive => write_archive(Some(self.to_saved_fit()), None),
            ExportKind::DataArchive => write_archive(None, Some(dataset)),
        }
    }

    fn to_saved_fit(&self) -> SavedFit {
        let (sha, dpca) =
            (self.loaded_data.summary.sha.clone(), self.dpca.as_ref().map(|dpca| dpca.view.result.clone()));
        let folds = self.cross_validation.as_ref().map_or_else(Vec::new, |result| result.get_folds().to_vec());
        let manifest = RunManifest::new(self.link.clone(), sha, self.device_selection.device, dpca, folds);
        let Some(tensors) = self.models[0].fit.model.to_shared_tensors() else {
            return SavedFit { manifest, tensors: Default::default() };
        };
        let mut saved_fit = SavedFit { manifest, tensors };
        for fit in self.models.iter().map(|model| &model.fit) {
            saved_fit.add_model(fit.summary.clone(), fit.model.to_tensors(), fit.latent.clone());
        }
        saved_fit
    }
}
