//! Figures as SVG: a grid of line charts under one title and one legend.

use std::error::Error;
use std::ops::Range;
use std::path::Path;

use plotters::coord::Shift;
use plotters::prelude::*;

use crate::clients::Kind;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), Box<dyn Error>>;

/// From Okabe and Ito's palette, which colour-blind readers can tell apart.
pub const COLOURS: [RGBColor; 5] = [
    RGBColor(213, 94, 0),
    RGBColor(0, 114, 178),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
];
const GRID: RGBColor = RGBColor(228, 228, 228);
const FONT: &str = "sans-serif";
const WIDTH: u32 = 900;
const HEADER: u32 = 70;

#[derive(Debug)]
pub struct Figure {
    pub file: &'static str,
    pub title: &'static str,
    pub columns: usize,
    pub panel_height: u32,
    pub panels: Vec<Panel>,
}

#[derive(Debug, Default)]
pub struct Panel {
    pub title: String,
    /// Each axis has a label and a range.
    pub x: (&'static str, Range<f64>),
    pub y: (&'static str, Range<f64>),
    pub lines: Vec<Line>,
    /// A labelled stretch of the x axis.
    pub shaded: Option<(&'static str, Range<f64>)>,
}

#[derive(Debug)]
pub struct Line {
    pub label: String,
    pub colour: RGBColor,
    pub points: Vec<(f64, f64)>,
    /// Drawn as rings, for comparison with the line.
    pub reference: Vec<(f64, f64)>,
}

impl Line {
    /// A client has the same colour in every figure.
    pub fn of(kind: Kind, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let label = match kind {
            Kind::Backon => "backon: backoff and jitter".to_owned(),
            Kind::NoRetries => kind.label().to_owned(),
            ours => format!("#[resilient]: {}", ours.label()),
        };
        let points = points.into_iter().collect();
        Self { label, colour: COLOURS[kind as usize], points, reference: Vec::new() }
    }
}

impl Figure {
    pub fn save(&self, directory: &Path) -> Drawn {
        let path = directory.join(self.file);
        let rows = self.panels.len().div_ceil(self.columns);
        let size = (WIDTH, HEADER + self.panel_height * rows as u32);
        let page = SVGBackend::new(&path, size).into_drawing_area();
        page.fill(&WHITE)?;
        let (header, body) = page.split_vertically(HEADER);
        self.draw_header(&header)?;
        for (panel, area) in self.panels.iter().zip(body.split_evenly((rows, self.columns))) {
            panel.draw(&area)?;
        }
        page.present().map_err(|error| format!("cannot write {}: {error}", path.display()).into())
    }

    fn draw_header(&self, area: &Area<'_>) -> Drawn {
        area.draw(&Text::new(self.title, (20, 14), (FONT, 22)))?;
        let mut legend: Vec<&Line> = Vec::new();
        for line in self.panels.iter().flat_map(|panel| &panel.lines) {
            if legend.iter().all(|listed| listed.label != line.label) {
                legend.push(line);
            }
        }
        let mut x = 20;
        for line in legend {
            area.draw(&PathElement::new([(x, 53), (x + 24, 53)], line.colour.stroke_width(3)))?;
            area.draw(&Text::new(line.label.as_str(), (x + 30, 47), (FONT, 17)))?;
            x += 60 + 7 * line.label.len() as i32;
        }
        Ok(())
    }
}

impl Panel {
    fn draw(&self, area: &Area<'_>) -> Drawn {
        let mut chart = ChartBuilder::on(area)
            .caption(&self.title, (FONT, 18))
            .margin(8)
            .margin_right(24)
            .x_label_area_size(42)
            .y_label_area_size(72)
            .build_cartesian_2d(self.x.1.clone(), self.y.1.clone())?;
        chart
            .configure_mesh()
            .x_desc(self.x.0)
            .y_desc(self.y.0)
            .x_labels(9)
            .y_labels(6)
            .x_label_formatter(&f64::to_string)
            .y_label_formatter(&f64::to_string)
            .label_style((FONT, 16))
            .max_light_lines(0)
            .bold_line_style(GRID)
            .draw()?;
        if let Some((label, stretch)) = &self.shaded {
            let (bottom, top) = (self.y.1.start, self.y.1.end);
            let corners = [(stretch.start, bottom), (stretch.end, top)];
            chart.draw_series([Rectangle::new(corners, BLACK.mix(0.1).filled())])?;
            let place = EmptyElement::at((stretch.start, top));
            chart.draw_series([place + Text::new(*label, (20, 3), (FONT, 16))])?;
        }
        for (layer, line) in self.lines.iter().enumerate() {
            // Each line is thinner than the one under it, so that where they coincide all show.
            let stroke = line.colour.stroke_width(if self.lines.len() == 3 {
                6 - 2 * layer as u32
            } else {
                2
            });
            chart.draw_series(LineSeries::new(line.points.iter().copied(), stroke))?;
            chart.draw_series(line.reference.iter().map(|&at| Circle::new(at, 4, stroke)))?;
        }
        Ok(())
    }
}
