//! Converts the tables of anndata before 0.8 to the current encoding, so that they can gain columns. Each column keeps
//! its type.

use hdf5_pure::DType;
use itertools::{Itertools, chain};
use unbraid_core::{Result, bail};

use super::{
    data_frame::read_column_order,
    elements::{create_group, write_array, write_categorical, write_strings},
    frame_builder::FrameBuilder,
};
use crate::hdf5::{
    Hdf5File,
    append::{Datatype, Group, Hdf5Writer, Link, find_link},
    records::{Field, decode_string, read_fields},
};

/// Converts the data frame of anndata 0.7 at `path`, whose categories are in the member `__categories`.
pub fn upgrade_group_frame(writer: &mut Hdf5Writer, hdf5: &Hdf5File, path: &str) -> Result<FrameBuilder> {
    let index_name = hdf5.read_string_attribute(path, "_index").unwrap_or("_index".into());
    let index = find_link(writer.base_file(), &format!("{path}/{index_name}"))?;
    let mut frame = FrameBuilder::new(writer, &index_name, index);
    for name in read_column_order(hdf5, path) {
        let mut column = find_link(writer.base_file(), &format!("{path}/{name}"))?;
        let categories_path = format!("{path}/__categories/{name}");
        if hdf5.has_object(&categories_path) {
            let is_ordered = hdf5.read_attribute(&categories_path, "ordered").and_then(|flag| flag.as_i64()) == Some(1);
            let categories = find_link(writer.base_file(), &categories_path)?;
            column = write_categorical(writer, categories, column, is_ordered)?;
        }
        frame.set_column(&name, column);
    }
    Ok(frame)
}

/// Converts the records at `path`, whose first field is the index. Their categories are removed from `uns`.
pub fn upgrade_record_frame(
    writer: &mut Hdf5Writer,
    hdf5: &Hdf5File,
    path: &str,
    uns: &mut Group,
) -> Result<FrameBuilder> {
    let fields = read_fields(&hdf5.open_dataset(path)?, path, |_| true)?;
    let Some((index_field, column_fields)) = fields.split_first() else { bail!("{path} has no index.") };
    let index = write_field(writer, index_field)?;
    // These versions call an unnamed index `index`, and anndata reports that as its name.
    let mut frame = FrameBuilder::new(writer, &index_field.name, index);
    for field in column_fields {
        let (mut column, categories_key) = (write_field(writer, field)?, format!("{}_categories", field.name));
        let categories_path = format!("uns/{categories_key}");
        if hdf5.has_object(&categories_path) && field.dtype != DType::String {
            let categories = write_strings(writer, &hdf5.read_strings(&categories_path)?)?;
            column = write_categorical(writer, categories, column, false)?;
            uns.links.shift_remove(&categories_key);
        }
        frame.set_column(&field.name, column);
    }
    Ok(frame)
}

/// Converts the records at `path` to a mapping with an array for each field.
pub fn upgrade_mapping(writer: &mut Hdf5Writer, hdf5: &Hdf5File, path: &str) -> Result<Group> {
    let mut group = create_group(writer, "dict");
    for field in read_fields(&hdf5.open_dataset(path)?, path, |_| true)? {
        group.links.insert(field.name.clone(), write_field(writer, &field)?);
    }
    Ok(group)
}

fn write_field(writer: &mut Hdf5Writer, Field { name, dtype, values }: &Field) -> Result<Link> {
    let (element_type, element_shape) = match dtype {
        DType::String => return write_strings(writer, &values.iter().map(|bytes| decode_string(bytes)).collect_vec()),
        DType::Array(element_type, shape) => (&**element_type, &shape[..]),
        _ => (dtype, &[][..]),
    };
    let shape = chain([values.len()], element_shape.iter().map(|&size| size as usize)).collect_vec();
    let element_size = (values.iter().map(Vec::len).sum::<usize>() / shape.iter().product::<usize>().max(1)) as u8;
    let datatype = match element_type {
        DType::F32 => Datatype::Float32,
        DType::F64 => Datatype::Float64,
        DType::I8 | DType::I16 | DType::I32 | DType::I64 => Datatype::Signed(element_size),
        DType::U8 | DType::U16 | DType::U32 | DType::U64 => Datatype::Unsigned(element_size),
        DType::Enum(_) if element_size == 1 => Datatype::Boolean,
        _ => bail!("The field {name} has the type {dtype}, which cannot be copied. Save the file again with anndata."),
    };
    write_array(writer, datatype, &shape, values)
}
